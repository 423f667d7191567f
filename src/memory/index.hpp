#pragma once

// Finds a block by address. It changes only when memory is taken from a supplier or returned.
//
// ferry's own blocks never overlap. A lent one may lie in any other: a user's allocator may carve
// up a span, `pin` may lock a part of one, and two imported tensors may share memory.

#include "memory/block.hpp"

#include <functional>

namespace ferry::detail::index {

// What a copy reads without the lock.

/// So that a program with none pays nothing for them.
constinit inline std::atomic<std::size_t> lent_blocks = 0;
constinit inline std::atomic<std::size_t> lent_pinned_blocks = 0;
/// Counts every change, so that a thread can tell whether its last answers still hold.
constinit inline std::atomic<std::uint64_t> version = 1;

/// A stretch of addresses that lie in one block, or in none.
struct answer {
    std::uint64_t version = 0;
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    block* memory = nullptr;
};
/// Threads that copy views would otherwise take turns at the lock, twice for each copy.
constinit inline thread_local std::array<answer, 4> recent_answers;

// What `find`, `holds` and `locks_part_of` ask under the lock.
[[nodiscard]] block* look_up(std::span<const std::byte> range) noexcept;
[[nodiscard]] bool any_layer_holds(const block* memory, const std::byte* address) noexcept;
[[nodiscard]] bool meets_lent_pinned(std::span<const std::byte> range) noexcept;

void add(block& memory);
void remove(const block& memory) noexcept;

/// The innermost block that holds all of the range; or else one that holds its start.
[[nodiscard]] inline block* find(std::span<const std::byte> range) noexcept {
    const std::uint64_t now = version;
    for (const std::uintptr_t at = bits_of(range.data()); const answer& a : recent_answers) {
        if (a.begin <= at && at < a.end && a.version == now) [[likely]]
            return a.memory;
    }
    return look_up(range);
}
/// Among the blocks from ferry's own allocators.
[[nodiscard]] block* find_own(const void* address) noexcept;
/// Whether there still is such a block, which held the address.
[[nodiscard]] inline bool holds(const block* memory, const std::byte* address) noexcept {
    return find({address, 1}) == memory || any_layer_holds(memory, address);
}

[[nodiscard]] inline bool has_lent() noexcept { return lent_blocks != 0; }
/// Whether a lent block of pinned memory, such as a `pin_guard`'s, meets the range.
[[nodiscard]] inline bool locks_part_of(std::span<const std::byte> range) noexcept {
    return lent_pinned_blocks != 0 && meets_lent_pinned(range);
}

void set_label(block& memory, std::string_view label);

// These visit with the index locked.
void for_each(const std::function<void(block&)>& visit);
/// Those that meet the range.
void for_each_lent(std::span<const std::byte> range, const std::function<void(block&)>& visit);

} // namespace ferry::detail::index
