#pragma once

#include <ferry/grid.hpp>

FERRY_EXPORT namespace ferry {

namespace detail {

/// An uninitialised, dense owner in space `S` with the shape of `view`.
template <space S, class R> auto make_like(const R& view, const stream& s, call_site site) {
    using T = value_t<const R>;
    if constexpr (gridded<const R>) {
        constexpr int rank = rank_of<const R>;
        return [&]<int... Axis>(std::integer_sequence<int, Axis...>) {
            const count extents[] = {{view.extent(Axis), site}...};
            return owning_grid<T, rank, basic_allocator<T, S>>(extents, no_init, s);
        }(std::make_integer_sequence<int, rank>{});
    } else {
        return owning_span<T, basic_allocator<T, S>>({view.size(), site}, no_init, s);
    }
}

} // namespace detail

/// A `device_span`, or a dense row-major `device_grid`, that holds a copy of `source`.
template <memory R>
[[nodiscard]] auto to_device(R&& source, const stream& s = detail::no_stream,
                             detail::call_site site = {}) {
    auto result = detail::make_like<space::device>(detail::view_of(source), s, site);
    ferry::copy(result, source, s, site);
    detail::access::store(result).initialised_on(s, site);
    return result;
}

template <element T>
[[nodiscard]] device_span<T> to_device(std::initializer_list<T> values,
                                       const stream& s = detail::no_stream,
                                       detail::call_site site = {}) {
    return ferry::to_device(host_view<const T>(values), s, site);
}

/// A `host_span`, or a dense row-major `host_grid`, that holds a copy of `source`. Blocks.
template <memory R>
[[nodiscard]] auto to_host(R&& source, detail::stream_arg s = {}, detail::call_site site = {}) {
    auto result = detail::make_like<space::host>(detail::view_of(source), detail::no_stream, site);
    ferry::copy(result, source, s, site);
    return result;
}

} // namespace ferry
