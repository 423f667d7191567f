#pragma once

#include <ferry/grid.hpp>

namespace ferry::inline FERRY_ABI::detail {

/// An uninitialised, dense owner in space `Space` with the shape of `view`.
template <space Space, class Range>
auto make_like(const Range& view, const stream& s, call_site site) {
    using T = value_t<const Range>;
    if constexpr (gridded<const Range>) {
        constexpr int rank = rank_of<const Range>;
        return [&]<int... Axis>(std::integer_sequence<int, Axis...>) {
            const count extents[] = {{view.extent(Axis), site}...};
            return owning_grid<T, rank, basic_allocator<T, Space>>(extents, no_init, s);
        }(std::make_integer_sequence<int, rank>{});
    } else {
        return owning_span<T, basic_allocator<T, Space>>({view.size(), site}, no_init, s);
    }
}

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// A `device_span`, or a dense row-major `device_grid`, that holds a copy of `source`.
/// After a native handle it is a span with no stream.
template <memory Range>
[[nodiscard]] auto to_device(Range&& source, stream_ref s = {}, call_site site = {}) {
    auto result =
        detail::make_like<space::device>(detail::view_of(source), detail::access::owned(s), site);
    ferry::copy(result, source, s, site);
    detail::access::store(result).initialised_on(s, site);
    return result;
}

template <element T>
[[nodiscard]] device_span<T> to_device(std::initializer_list<T> values, stream_ref s = {},
                                       call_site site = {}) {
    return ferry::to_device(host_view<const T>(values), s, site);
}

/// A `host_span`, or a dense row-major `host_grid`, that holds a copy of `source`. Blocks.
template <memory Range>
[[nodiscard]] auto to_host(Range&& source, stream_ref s = {}, call_site site = {}) {
    auto result = detail::make_like<space::host>(detail::view_of(source), detail::no_stream, site);
    ferry::copy(result, source, s, site);
    return result;
}

/// The same as a `std::vector`, which holds a grid's elements in row-major order. Blocks.
template <memory Range>
[[nodiscard]] auto to_vector(Range&& source, stream_ref s = {}, call_site site = {}) {
    using T = detail::value_t<Range>;
    // GCC shows an importing file too little of std::vector otherwise.
    static_assert(std::same_as<T, bool> || memory<std::vector<T>>,
                  "ferry::to_vector: put #include <vector> before import ferry");
    if constexpr (detail::gridded<Range> || std::same_as<T, bool>) {
        const auto dense = ferry::to_host(source, s, site);
        return std::vector<T>(dense.data(), dense.data() + dense.size());
    } else {
        std::vector<T> result(detail::view_of(source).size());
        ferry::copy(result, source, s, site);
        return result;
    }
}

} // namespace ferry::inline FERRY_ABI
