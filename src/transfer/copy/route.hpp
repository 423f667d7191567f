#pragma once

// Which way a copy goes. All routes mean the same; the choice is only about speed.

#include "transfer/copy/host_side.hpp"

#include <string_view>

namespace ferry::inline FERRY_ABI::detail {

enum class route : std::uint8_t {
    none,   ///< Nothing to move.
    host,   ///< Host threads, once the stream has drained.
    driver, ///< The driver's flat or 2D copy.
    kernel, ///< One of ferry's kernels.
    packed, ///< A little pageable memory through one pinned scratch buffer.
    staged, ///< Pageable memory through pinned chunks, on several threads.
};

std::string_view name_of(route chosen) noexcept;

/// What the choice depends on beside the shape. Here `space::host` means pageable.
struct route_inputs {
    space dst;
    space src;
    bool two_devices = false;
    bool partly_locked = false; ///< The driver refuses a host range of which only some is locked.
    bool one_thread = false;    ///< And a stream on which the driver could copy instead.
    bool no_bus = false;        ///< The device is the host itself.
    bool reaches_pageable = false; ///< So the driver is quickest, but its upload waits.
    bool may_wait = true;          ///< Whether waiting for the stream is free, or required anyway.
    bool may_launch = true;        ///< The option `copy_kernels`.
    std::uintptr_t address_bits = 0; ///< Of both sides together, for their alignment.
};

[[nodiscard]] route choose_route(const route_inputs& in, const shape& rows) noexcept;

/// Whether a staged or packed copy is still quicker than the driver's if its threads have to wake,
/// and its buffer is cold.
[[nodiscard]] bool repays_waking(const route_inputs& in, const shape& rows,
                                 bool host_is_busy = false) noexcept;

/// The host threads that the rows could keep busy.
[[nodiscard]] std::size_t threads_wanted(const shape& rows) noexcept;
[[nodiscard]] std::size_t threads_wanted(const shape& rows, const host_side::traits& side) noexcept;
/// How much of the rows a host thread takes at a time.
[[nodiscard]] std::size_t part_bytes(const shape& rows, unsigned threads, std::size_t max) noexcept;

inline constexpr std::size_t max_chunks_at_once = 64;

struct staging_plan {
    std::size_t chunk_bytes;
    std::size_t chunks_at_once;
    /// The most that cross the bus as one; 1 unless they are flat.
    std::size_t chunks_per_transfer;
    std::size_t part_bytes; ///< That a host thread takes at a time.
    std::size_t parts;      ///< In a full chunk.
    bool demote;            ///< Whether to push the ring out of the cores' own caches.
    /// With fewer at work, a thread writes around the caches.
    std::size_t threads_to_cache;
};
/// `in_a_row` is for a copy that follows another at once.
[[nodiscard]] staging_plan plan_staging(const shape& rows, const host_side::traits& side,
                                        unsigned threads, bool in_a_row) noexcept;

} // namespace ferry::inline FERRY_ABI::detail
