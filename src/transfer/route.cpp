// Every threshold between the routes of one copy is here. They were measured on the host that
// docs/performance.md names.

#include "transfer/route.hpp"

#include "backend/walk.hpp"

#include <algorithm>
#include <bit>

namespace ferry::detail {
namespace {

// Pageable memory.

/// Up to here the driver's own staging of a flat upload is as fast, and does not wait.
constexpr std::size_t driver_upload_bytes = MiB;
/// So it is for rows of whole 16-byte words: short ones up to here, and others up to
/// `packed_bytes`. With any other rows it is far slower.
constexpr std::size_t driver_rows_upload_bytes = 128 * KiB;
/// Up to here a pipeline wins little by overlap, and loses more if its threads have to wake.
constexpr std::size_t packed_bytes = 640 * KiB;
/// A flat copy repays waking them from here.
constexpr std::size_t waking_upload_bytes = 2 * MiB;
constexpr std::size_t waking_download_bytes = MiB;
/// The driver stages rows this long as fast as one core of ferry's can, or faster.
constexpr std::size_t driver_row_bytes = 128;
/// Within the host it copies long rows around the caches, which pays once a core's own is too
/// small.
constexpr std::size_t long_row_bytes = 4 * KiB;
constexpr std::size_t uncached_bytes = MiB;

// Rows over the bus, in picoseconds. A copy engine pays for each row, and a kernel for each byte.

constexpr std::size_t engine_row_time = 1'400;
constexpr std::size_t kernel_byte_time = 22;
/// A copy engine starts this much sooner.
constexpr std::size_t engine_head_start = 4'000'000;
/// A kernel's narrower word takes as long as one of this size.
constexpr std::size_t least_word_bytes = 4;

// On the device.

/// The driver realigns rows of this length, which a kernel would copy in words narrower than 4
/// bytes.
constexpr std::size_t realigned_row_bytes = 256;

// Host threads.

/// A thread takes about as long for one row as for this many contiguous bytes.
constexpr std::size_t row_cost_bytes = 128;
/// The least work that repays one more thread.
constexpr std::size_t bytes_per_thread = 128 * KiB;
/// Threads share a job evenly if each takes so many parts, but a smaller part is mostly overhead.
constexpr std::size_t parts_per_thread = 8;
constexpr std::size_t min_part_bytes = 32 * KiB;

// The staged pipeline.

/// With so many chunks, filling and draining it is a small part of the copy.
constexpr std::size_t chunks_wanted = 8;
/// A smaller chunk costs more in overhead on the bus than it wins in overlap.
constexpr std::size_t min_chunk_bytes = 256 * KiB;
/// The bus is at its limit from here, but only a long copy repays waiting for such a first chunk.
constexpr std::size_t max_chunk_bytes = 4 * MiB;
constexpr std::size_t long_copy_bytes = 256 * MiB;
/// The chunks of a flat upload can be joined, so they stay small and the bus starts early.
constexpr std::size_t joined_chunk_bytes = 512 * KiB;
/// And they take turns in so little memory that it stays in the shared cache.
constexpr std::size_t joined_chunks_at_once = 24;
/// So that all threads can work on one chunk.
constexpr std::size_t max_staged_part_bytes = 64 * KiB;
/// The bus is slow to reach lines in a core's own cache, but demoting them halves that core's
/// speed. It pays while each thread's share is too small to leave the cache by itself, and for
/// longer when there are threads to spare: in an upload, then, at any size.
constexpr std::size_t cached_share_bytes = 512 * KiB;
constexpr unsigned spare_threads = 12;
constexpr std::size_t spare_share_bytes = 6 * MiB;

bool on_host(space where) { return where == space::host || where == space::pinned; }

std::size_t effort(const shape& rows) { return rows.rows() * std::max(rows.width, row_cost_bytes); }

/// Whether one call of the driver takes them all, and each has at least `bytes`.
bool in_rows_of(const shape& rows, std::size_t bytes) {
    return rows.rank <= 1 && rows.width >= bytes;
}

route within_host(const situation& at, const shape& rows) {
    // The driver's copy would wait.
    if (at.dst == space::pinned && at.src == space::pinned && !at.may_wait) return route::kernel;
    const bool driver_wins = at.one_core && in_rows_of(rows, long_row_bytes) &&
                             rows.bytes() >= uncached_bytes && !at.partly_locked && !at.no_bus;
    return driver_wins ? route::driver : route::host;
}

route for_pageable(const situation& at, const shape& rows) {
    if (at.partly_locked) return route::staged;
    if (at.no_bus && rows.flat()) return route::driver;
    if (at.src == space::host && rows.flat() && rows.width <= driver_upload_bytes)
        return route::driver;
    if (at.src == space::host && rows.rank == 1 && rows.width % widest_word == 0 &&
        rows.bytes() <=
            (rows.width >= driver_row_bytes ? packed_bytes : driver_rows_upload_bytes) &&
        !at.no_bus)
        return route::driver;
    if (effort(rows) <= packed_bytes) return route::packed;
    return at.one_core && in_rows_of(rows, driver_row_bytes) ? route::driver : route::staged;
}

route for_rows_over_bus(const situation& at, const shape& rows) {
    const axis& along = rows.axes().front();
    const std::size_t pitch = at.dst == space::pinned ? along.dst_stride : along.src_stride;
    // A kernel reads across gaps, but writes each row between them alone, and slowly.
    if (at.dst == space::pinned && pitch != rows.width) return route::driver;
    const std::size_t words = rows.width / word_for(at.address_bits, rows);
    const std::size_t row_time = std::max(pitch, words * least_word_bytes) * kernel_byte_time;
    const bool kernel_wins = row_time < engine_row_time &&
                             along.extent > engine_head_start / (engine_row_time - row_time);
    return kernel_wins ? route::kernel : route::driver;
}

} // namespace

std::string_view name_of(route way) noexcept {
    static constexpr std::array<std::string_view, 6> names{"none",   "host",   "driver",
                                                           "kernel", "packed", "staged"};
    return names[static_cast<std::size_t>(way)];
}

route choose_route(const situation& at, const shape& rows) noexcept {
    if (rows.width == 0) return route::none;
    const bool pageable = at.dst == space::host || at.src == space::host;
    if (on_host(at.dst) && on_host(at.src)) return within_host(at, rows);
    if (pageable) return for_pageable(at, rows);
    if (at.two_devices || rows.flat()) return route::driver;
    const bool over_bus = at.dst == space::pinned || at.src == space::pinned;
    if (rows.rank > 1) return route::kernel;
    if (over_bus) return for_rows_over_bus(at, rows);
    const bool misaligned = word_for(at.address_bits, rows) < least_word_bytes;
    return misaligned && rows.width >= realigned_row_bytes ? route::driver : route::kernel;
}

bool repays_waking(const situation& at, const shape& rows) noexcept {
    return at.partly_locked || !rows.flat() ||
           rows.width >= (at.src == space::host ? waking_upload_bytes : waking_download_bytes);
}

std::size_t threads_wanted(const shape& rows) noexcept { return effort(rows) / bytes_per_thread; }

std::size_t part_bytes(const shape& rows, unsigned threads, std::size_t most) noexcept {
    const std::size_t share =
        std::clamp(effort(rows) / threads / parts_per_thread, min_part_bytes, most);
    return std::bit_floor(share / (effort(rows) / rows.bytes()));
}

staging_cut staging_plan(const shape& rows, unsigned threads, bool upload) noexcept {
    const std::size_t bytes = rows.bytes();
    const bool joins = upload && rows.flat();
    const std::size_t single = bytes < long_copy_bytes ? max_chunk_bytes / 2 : max_chunk_bytes;
    const std::size_t most = joins ? joined_chunk_bytes : single;
    const std::size_t chunk =
        std::clamp(std::bit_floor(bytes / chunks_wanted), min_chunk_bytes, most);
    const std::size_t part = part_bytes(rows, threads, max_staged_part_bytes);
    const std::size_t share = threads >= spare_threads ? spare_share_bytes : cached_share_bytes;
    return {chunk,
            joins ? joined_chunks_at_once : most_chunks_at_once,
            joins ? max_chunk_bytes / chunk : 1,
            part,
            ceil_div(std::min(chunk, bytes), part),
            threads > 1 && (bytes <= threads * share || (upload && threads >= spare_threads))};
}

} // namespace ferry::detail
