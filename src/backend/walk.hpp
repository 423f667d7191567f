#pragma once

// How a kernel's threads share out a shape, on any platform.

#include "base/shape.hpp"

#include <bit>

// NOLINTBEGIN(modernize-avoid-c-arrays): kernels cannot call std::array's members
namespace ferry::detail {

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
#if FERRY_IN_KERNEL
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

} // namespace ferry::detail
// NOLINTEND(modernize-avoid-c-arrays)
