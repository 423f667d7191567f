#pragma once

#include <ferry/memory.hpp>

FERRY_EXPORT namespace ferry {

/// Hints about managed pages. "The device" is the one that the memory was made on.
enum class advice : std::uint8_t {
    none,               ///< Takes back all earlier advice.
    read_mostly,        ///< Each reader keeps a copy; a write is slow.
    prefer_host,        ///< The pages stay on the host where they can.
    prefer_device,      ///< The pages stay on the device where they can.
    accessed_by_host,   ///< The host keeps them mapped, wherever they are.
    accessed_by_device, ///< The device keeps them mapped, wherever they are.
};

namespace detail {
void prefetch(const region& range, space to, const stream_arg& s, call_site site);
void advise(const region& range, advice hint, call_site site);
} // namespace detail

/// Moves pages to `space::host`, or to the stream's device for `space::device`, ahead of their use.
/// It waits as `copy` does.
template <managed_memory R>
void prefetch(R&& range, space to, detail::stream_arg s = {}, detail::call_site site = {}) {
    detail::prefetch(detail::region_of(range), to, s, site);
}

/// Never waits.
template <managed_memory R> void advise(R&& range, advice hint, detail::call_site site = {}) {
    detail::advise(detail::region_of(range), hint, site);
}

} // namespace ferry
