#include "transfer/copy/route.hpp"

#include "backend/walk.hpp"
#include "base/thresholds.hpp"

#include <bit>

namespace ferry::inline FERRY_ABI::detail {
namespace {

using namespace threshold;

std::size_t effort(const shape& rows) { return rows.rows() * std::max(rows.width, row_cost_bytes); }

/// Whether one call of the driver takes them all, and each has at least `bytes`.
bool in_rows_of(const shape& rows, std::size_t bytes) {
    return rows.rank <= 1 && rows.width >= bytes;
}

route within_host(const route_inputs& in, const shape& rows) {
    // The driver's copy would wait.
    if (in.dst == space::pinned && in.src == space::pinned && !in.may_wait) return route::kernel;
    const bool driver_wins = in.one_thread && in_rows_of(rows, long_row_bytes) &&
                             rows.bytes() >= uncached_bytes && !in.partly_locked && !in.no_bus;
    return driver_wins ? route::driver : route::host;
}

route for_pageable(const route_inputs& in, const shape& rows) {
    if (in.partly_locked) return route::staged;
    if (in.reaches_pageable && effort(rows) <= packed_bytes) return route::packed;
    if ((in.no_bus || in.reaches_pageable) && rows.flat()) return route::driver;
    if (in.src == space::host && rows.flat() && rows.width <= driver_upload_bytes)
        return route::driver;
    if (in.src == space::host && rows.rank == 1 && rows.width % widest_word == 0 &&
        rows.bytes() <=
            (rows.width >= driver_row_bytes ? packed_bytes : driver_rows_upload_bytes) &&
        !in.no_bus)
        return route::driver;
    if (effort(rows) <= packed_bytes) return route::packed;
    return in.one_thread && in_rows_of(rows, driver_row_bytes) ? route::driver : route::staged;
}

route for_rows_over_bus(const route_inputs& in, const shape& rows) {
    const axis& along = rows.axes().front();
    const std::size_t pitch = in.dst == space::pinned ? along.dst_stride : along.src_stride;
    // A kernel reads across gaps, but writes each row between them alone, and slowly.
    if (in.dst == space::pinned && pitch != rows.width) return route::driver;
    const std::size_t words = rows.width / word_for(in.address_bits, rows);
    const std::size_t row_cost = std::max(pitch, words * min_word_bytes);
    const bool kernel_wins = row_cost < engine_row_bytes &&
                             along.extent > engine_head_start_bytes / (engine_row_bytes - row_cost);
    return kernel_wins ? route::kernel : route::driver;
}

} // namespace

std::string_view name_of(route chosen) noexcept {
    static constexpr std::array<std::string_view, 6> names{"none",   "host",   "driver",
                                                           "kernel", "packed", "staged"};
    return names[static_cast<std::size_t>(chosen)];
}

route choose_route(const route_inputs& in, const shape& rows) noexcept {
    if (rows.width == 0) return route::none;
    const bool pageable = in.dst == space::host || in.src == space::host;
    if (is_host_side(in.dst) && is_host_side(in.src)) return within_host(in, rows);
    if (pageable) return for_pageable(in, rows);
    if (in.two_devices || rows.flat() || !in.may_launch) return route::driver;
    const bool over_bus = in.dst == space::pinned || in.src == space::pinned;
    if (rows.rank > 1) return route::kernel;
    if (over_bus) return for_rows_over_bus(in, rows);
    const bool misaligned = word_for(in.address_bits, rows) < min_word_bytes;
    return misaligned && rows.width >= realigned_row_bytes ? route::driver : route::kernel;
}

bool repays_waking(const route_inputs& in, const shape& rows, bool host_is_busy) noexcept {
    return in.partly_locked || !rows.flat() ||
           (!host_is_busy &&
            rows.width >= (in.src == space::host ? waking_upload_bytes : waking_download_bytes));
}

std::size_t threads_wanted(const shape& rows) noexcept { return effort(rows) / bytes_per_thread; }

std::size_t threads_wanted(const shape& rows, const host_side::traits& side) noexcept {
    if (!side.concurrent) return 1;
    return std::max(effort(rows), rows.bytes() * side.effort) / bytes_per_thread;
}

std::size_t part_bytes(const shape& rows, unsigned threads, std::size_t max) noexcept {
    const std::size_t share =
        std::clamp(effort(rows) / threads / parts_per_thread, min_part_bytes, max);
    return std::bit_floor(share / (effort(rows) / rows.bytes()));
}

staging_plan plan_staging(const shape& rows, const host_side::traits& side, unsigned threads,
                          bool in_a_row) noexcept {
    const bool upload = side.is_source;
    const std::size_t bytes = rows.bytes();
    const bool joins = upload && rows.flat();
    const std::size_t single = bytes < long_copy_bytes ? max_chunk_bytes / 2 : max_chunk_bytes;
    const std::size_t max = joins ? joined_chunk_bytes : single;
    const std::size_t chunk =
        std::clamp(std::bit_floor(bytes / chunks_wanted), min_chunk_bytes, max) / side.unit *
        side.unit;
    const std::size_t part =
        std::max(part_bytes(rows, threads, max_staged_part_bytes), side.min_part_bytes);
    const std::size_t share = threads >= spare_threads ? spare_share_bytes : cached_share_bytes;
    const bool many_upload = upload && threads >= spare_threads;
    return {chunk,
            joins ? joined_chunks_at_once : max_chunks_at_once,
            joins ? max_chunk_bytes / chunk : 1,
            part,
            ceil_div(std::min(chunk, bytes), part),
            (upload || in_a_row) && (bytes <= threads * share || many_upload),
            many_upload && bytes >= streaming_bytes ? enough_helpers : SIZE_MAX};
}

} // namespace ferry::inline FERRY_ABI::detail
