#include "transfer/route.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace ferry::detail {
namespace {
std::size_t knob(const char* name, std::size_t v) { const char* e = std::getenv(name); return e ? std::strtoull(e, nullptr, 10) * KiB : v; } // TUNING

/// Up to here the driver's own staging of a flat upload is as fast, and does not wait.
const std::size_t driver_upload_bytes = knob("K_INLINE", MiB);
/// Up to here a pipeline has nothing to overlap.
const std::size_t packed_bytes = knob("K_PACKED", 128 * KiB);
/// From here the copy engines move rows over the bus as fast as a kernel, and leave the GPU free.
constexpr std::size_t wide_row_bytes = 512;

/// A host thread takes about as long for one row as for this many contiguous bytes.
constexpr std::size_t row_cost_bytes = 128;
/// The least work that repays one more thread.
const std::size_t bytes_per_thread = knob("K_PER", 128 * KiB);
/// Host threads take parts of this much work: small enough to share, large enough to stream.
const std::size_t min_part_bytes = knob("K_PMIN", 32 * KiB);
const std::size_t max_part_bytes = knob("K_PMAX", 64 * KiB);
/// With so many chunks, filling and draining the pipeline is a small part of a staged copy.
const std::size_t chunks_wanted = knob("K_CW", 8 * KiB) / KiB;
/// A smaller chunk costs more in overhead on the bus than it wins in overlap.
const std::size_t min_chunk_bytes = knob("K_MIN", 256 * KiB);
/// The bus is at its limit from here, and a ring still has four slots.
const std::size_t max_chunk_bytes = knob("K_MAX", 4 * MiB);

/// Demoting the ring's cache lines speeds the bus up and halves each thread's speed. It pays when
/// there are threads to spare, or when a thread's share is too small to leave its cache by itself.
constexpr unsigned spare_threads = 12;
constexpr std::size_t cached_bytes = 512 * KiB;

bool on_host(space where) { return where == space::host || where == space::pinned; }

std::size_t effort(const shape& rows) { return rows.rows() * std::max(rows.width, row_cost_bytes); }

} // namespace

std::string_view name_of(route way) noexcept {
    constexpr std::array names{"none", "host", "driver", "kernel", "packed", "staged"};
    return names[static_cast<std::size_t>(way)];
}

route choose_route(const situation& at, const shape& rows) noexcept {
    if (rows.width == 0) return route::none;
    const bool pageable = at.dst == space::host || at.src == space::host;
    // The driver's copy from pinned to pinned would wait for the stream.
    if (on_host(at.dst) && on_host(at.src)) return pageable || at.may_wait ? route::host : route::kernel;

    if (at.partly_locked) return route::staged;
    if (at.src == space::host && rows.flat() && rows.width <= driver_upload_bytes) return route::driver;
    if (pageable && effort(rows) <= packed_bytes) return route::packed;
    if (pageable) return rows.flat() && at.one_core ? route::driver : route::staged;

    if (rows.flat() || at.two_devices) return route::driver;
    const bool over_bus = at.dst == space::pinned || at.src == space::pinned;
    return over_bus && rows.rank == 1 && rows.width >= wide_row_bytes ? route::driver : route::kernel;
}

bool can_take(route way, const situation& at, const shape& rows) noexcept {
    const bool pageable = at.dst == space::host || at.src == space::host;
    const bool host_only = on_host(at.dst) && on_host(at.src);
    if (rows.width == 0) return way == route::none;
    switch (way) {
    case route::none: return false;
    case route::host: return host_only;
    case route::driver: return !host_only && !at.partly_locked;
    case route::kernel: return !pageable && !at.two_devices;
    case route::packed: return pageable && !host_only && !at.partly_locked;
    case route::staged: return pageable && !host_only;
    }
    return false;
}

std::size_t threads_wanted(const shape& rows) noexcept { return effort(rows) / bytes_per_thread; }

std::size_t part_bytes(const shape& rows, unsigned threads) noexcept {
    const std::size_t share = std::clamp(effort(rows) / threads / 8, min_part_bytes, max_part_bytes);
    return std::bit_floor(share / (effort(rows) / rows.bytes()));
}

staging_cut staging_plan(const shape& rows, unsigned threads) noexcept {
    const std::size_t chunk =
        std::clamp(std::bit_floor(rows.bytes() / chunks_wanted), min_chunk_bytes, max_chunk_bytes);
    const std::size_t part = part_bytes(rows, threads);
    const bool demote = threads >= spare_threads || (threads > 1 && rows.bytes() <= threads * cached_bytes);
    return {chunk, part, ceil_div(std::min(chunk, rows.bytes()), part), demote};
}

} // namespace ferry::detail
