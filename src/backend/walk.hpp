#pragma once

// How a kernel's threads share out a shape or a batch, on any platform.

#include "base/shape.hpp"

#include <bit>

namespace ferry::inline FERRY_ABI::detail {

inline constexpr std::size_t widest_word = 16;

/// The widest word that divides the shape's sizes, and all the addresses whose bits are in `bits`.
inline std::size_t word_for(std::size_t bits, const shape& rows) {
    for (const axis& a : rows.axes()) bits |= a.dst_stride | a.src_stride;
    return std::size_t{1} << std::countr_zero(bits | rows.width | widest_word);
}

/// Turns a running number into an offset on each side. The fastest axis is first.
struct walk {
    static constexpr int max_axes = max_rank + 1; // the words of a row are an axis too

    struct offsets {
        std::size_t dst = 0;
        std::size_t src = 0;
    };

    std::size_t count = 1;
    int rank = 0;
    std::size_t extents[max_axes] = {};
    std::size_t dst_strides[max_axes] = {};
    std::size_t src_strides[max_axes] = {};

    /// Over every word of the rows.
    [[nodiscard]] static walk over(const shape& rows, std::size_t word) noexcept {
        walk path;
        path.add_slower({rows.width / word, word, word});
        for (std::size_t i = rows.rank; i-- != 0;) path.add_slower(rows.axes()[i]);
        return path;
    }

    /// For a fill: the source offset is then the position in the row.
    [[nodiscard]] static walk over_targets(shape rows, std::size_t word) noexcept {
        for (axis& a : rows.axes()) a.src_stride = 0;
        return over(rows, word);
    }

    void add_slower(const axis& along) noexcept {
        if (along.extent == 1) return;
        count *= along.extent;
        extents[rank] = along.extent;
        dst_strides[rank] = along.dst_stride;
        src_strides[rank++] = along.src_stride;
    }

    [[nodiscard]] FERRY_HOST_DEVICE offsets at(std::size_t number) const noexcept {
        offsets result;
#ifdef FERRY_IN_KERNEL
#pragma unroll
#endif
        for (int i = 0; i < max_axes; ++i) {
            const bool slowest = i + 1 >= rank;
            const std::size_t rest = slowest ? 0 : number / extents[i];
            const std::size_t index = number - rest * extents[i];
            result.dst += index * dst_strides[i];
            result.src += index * src_strides[i];
            if (slowest) break;
            number = rest;
        }
        return result;
    }
};

/// A flat copy within a batch. A side marked `in_scratch` is an offset into the scratch
/// memory of the run, so that one table of pieces serves every run.
struct piece {
    std::uintptr_t dst;
    std::uintptr_t src;
    std::uint32_t bytes;
    bool dst_in_scratch;
    bool src_in_scratch;
    bool src_is_pageable = false; ///< Only in a list, which has then read it on return.

    // NOLINTBEGIN(performance-no-int-to-ptr)
    [[nodiscard]] FERRY_HOST_DEVICE std::byte* to(std::byte* scratch) const noexcept {
        return dst_in_scratch ? scratch + dst : reinterpret_cast<std::byte*>(dst);
    }
    [[nodiscard]] FERRY_HOST_DEVICE const std::byte* from(const std::byte* scratch) const noexcept {
        return src_in_scratch ? scratch + src : reinterpret_cast<const std::byte*>(src);
    }
    // NOLINTEND(performance-no-int-to-ptr)
};

/// One warp copies a piece, so short pieces spread a long copy over the GPU.
inline constexpr std::size_t max_piece_bytes = 2048;

/// So many pieces fit in the 4 KiB of a kernel's arguments, and need no table on the device.
inline constexpr std::size_t pieces_per_launch = 160;

} // namespace ferry::inline FERRY_ABI::detail
