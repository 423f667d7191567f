#pragma once

// ferry's kernels as the host sees them: each takes one of the structures below.

#include "backend/walk.hpp"

namespace ferry::inline FERRY_ABI::detail::gpu {

struct rows_arguments {
    std::byte* dst;
    const std::byte* src;
    walk words;
};

/// A plane in which `across` is contiguous in the source and `down` in the destination.
struct transpose_arguments {
    std::byte* dst;
    const std::byte* src;
    std::size_t across;
    std::size_t down;
    std::size_t dst_pitch; ///< From one index of `across` to the next.
    std::size_t src_pitch; ///< From one index of `down` to the next.
    walk planes;
};

/// The walk's source offset is the position in the row, and so in the repeated pattern.
struct fill_arguments {
    alignas(16) std::byte pattern[max_pattern_bytes];
    std::byte* dst;
    std::size_t period;
    walk words;
};

struct pieces_arguments {
    std::size_t count;
    std::byte* scratch;
    piece given[pieces_per_launch];
};

struct table_arguments {
    std::size_t count;
    std::byte* scratch;
    const piece* table;
};

inline constexpr unsigned threads_per_block = 256;
inline constexpr unsigned threads_per_piece = 32;
inline constexpr std::size_t pieces_per_block = threads_per_block / threads_per_piece;
inline constexpr unsigned words_per_thread = 4; // loads in flight before the first store

/// The side of a transpose's tile in words; it fits the shared memory of every GPU.
FERRY_HOST_DEVICE constexpr unsigned tile_side(std::size_t word_bytes) {
    return word_bytes <= 4 ? 64 : 32;
}

/// Positions in `kernel_symbols()`. The first three have a version for words of 1 to 16 bytes.
enum kernel : std::uint8_t {
    rows_kernel = 0,
    transpose_kernel = 5,
    fill_rows_kernel = 10,
    fill_flat_kernel = 15,
    pieces_kernel,
    table_kernel,
    kernel_count,
};

const void* const* kernel_symbols() noexcept;

} // namespace ferry::inline FERRY_ABI::detail::gpu
