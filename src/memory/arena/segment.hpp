#pragma once

// What an arena splits, and the policy for its size.

#include "base/thresholds.hpp"
#include "memory/arena/heap.hpp"

#include <chrono>
#include <memory>
#include <optional>

namespace ferry::inline FERRY_ABI::detail {

class arena;
struct block;

/// Blocks of very different sizes never share a segment, so a small one strands no large one.
/// Each tier takes 256 times the sizes of the one before: from 256 B, 64 KiB, 16 MiB and 4 GiB.
inline constexpr unsigned tier_count = 4;
inline constexpr unsigned tier_bits = 8;

/// The least size in a tier is 2 to this power.
constexpr unsigned min_bits_of(unsigned tier) noexcept { return tier_bits * (tier + 1); }

constexpr unsigned tier_of(std::size_t bytes) noexcept {
    return std::min((static_cast<unsigned>(std::bit_width(bytes)) - 1) / tier_bits, tier_count) - 1;
}

/// What the size of a new segment depends on.
struct segment_inputs {
    std::size_t request;
    std::size_t held;     ///< By the arena, in the request's tier.
    std::size_t outgrown; ///< The tier's idle segments, which were too small and have just gone.
    bool repeats;         ///< The tier's last miss was of the same size.
};

/// An arena begins with just what it is asked for, so that thousands of streams hold little.
constexpr std::size_t segment_bytes(const segment_inputs& in) noexcept {
    using namespace threshold;
    const std::size_t wanted = std::min(
        std::max({std::min(in.held, doubled_arena_bytes), in.held / segment_share, in.outgrown}),
        max_segment_bytes[tier_of(in.request)]);
    const std::size_t unit = in.repeats ? in.request : std::size_t{1} << min_bits_of(0);
    return std::max(wanted / unit * unit, in.request);
}

/// One allocation from upstream. The lock of its arena guards all that can change.
struct segment {
    std::shared_ptr<arena> owner;
    block* memory;
    std::byte* address;
    unsigned tier;
    /// For each stretch of the tier's least size, the block that begins in it. Only one can.
    std::vector<block*> starts;
    heap::range* first = nullptr;
    std::size_t zero_from = 0;  ///< The memory from here on still holds the system's zeros.
    std::uint64_t last_use = 0; ///< In a stream's arena: covers the work on its free ranges.
    /// Since when it has been idle, if anyone has looked.
    std::optional<std::chrono::steady_clock::time_point> idle_since = std::nullopt;

    [[nodiscard]] block*& start_at(std::size_t offset) noexcept {
        return starts[offset >> min_bits_of(tier)];
    }
};

} // namespace ferry::inline FERRY_ABI::detail
