#pragma once

#include <ferry/space.hpp>

namespace ferry::detail {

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

} // namespace ferry::detail
