#include "transfer/route.hpp"

#include <algorithm>
#include <cstdlib>

namespace ferry::detail {
namespace {
std::size_t knob(const char* name, std::size_t v) { const char* e = std::getenv(name); return e ? std::strtoull(e, nullptr, 10) * KiB : v; } // TUNING

/// Up to here the driver sends a pageable source inside its command, which nothing beats.
#define inline_upload_bytes knob("K_INLINE", 64 * KiB)
/// Up to here an upload does not wait for its stream.
#define packed_upload_bytes knob("K_PACKED", 256 * KiB)
/// Up to here the driver's own staging of a download is as fast.
#define driver_download_bytes knob("K_DOWN", 256 * KiB)
/// From here the copy engines move rows over the bus as fast as a kernel, and leave the GPU free.
constexpr std::size_t wide_row_bytes = 512;

/// A host thread takes about as long for one row as for this many contiguous bytes.
constexpr std::size_t row_cost_bytes = 128;
/// The least work that repays one more thread.
#define bytes_per_thread knob("K_PER", 256 * KiB)
/// Smaller chunks cost more in driver calls than they win in overlap.
#define min_chunk_bytes knob("K_MIN", 256 * KiB)
/// With so many chunks for each thread, filling and draining the pipeline is a small part.
#define chunks_per_thread (knob("K_CPT", 8 * KiB) / KiB)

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
    if (at.src == space::host) {
        if (rows.flat() && rows.width <= inline_upload_bytes) return route::driver;
        return effort(rows) <= packed_upload_bytes ? route::packed : route::staged;
    }
    if (at.dst == space::host) {
        return rows.flat() && rows.width <= driver_download_bytes ? route::driver : route::staged;
    }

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
    case route::packed: return at.src == space::host && !host_only && !at.partly_locked;
    case route::staged: return pageable && !host_only;
    }
    return false;
}

std::size_t threads_wanted(const shape& rows) noexcept { return effort(rows) / bytes_per_thread; }

std::size_t chunk_bytes(const shape& rows, unsigned threads) noexcept {
    const std::size_t share = std::clamp(effort(rows) / (threads * chunks_per_thread),
                                         min_chunk_bytes, std::max(min_chunk_bytes, knob("K_MAX", max_chunk_bytes)));
    const std::size_t dilution = effort(rows) / rows.bytes();
    return round_up(share / dilution, 4 * KiB);
}

} // namespace ferry::detail
