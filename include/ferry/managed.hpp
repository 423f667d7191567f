#pragma once

#include <ferry/memory.hpp>

namespace ferry::inline FERRY_ABI::detail {

void prefetch(const region& range, space to, stream_ref s, call_site site);
void advise(const region& range, advice hint, call_site site);

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// Moves pages to `space::host`, or to the stream's device for `space::device`, ahead of their use.
/// It waits as `copy` does.
template <managed_memory Range>
void prefetch(Range&& range, space to, stream_ref s = {}, call_site site = {}) {
    detail::prefetch(detail::region_of(range), to, s, site);
}

/// Never waits.
template <managed_memory Range> void advise(Range&& range, advice hint, call_site site = {}) {
    detail::advise(detail::region_of(range), hint, site);
}

} // namespace ferry::inline FERRY_ABI
