#pragma once

#include <ferry/grid.hpp>

namespace ferry::inline FERRY_ABI::detail {

template <class Range>
concept readable = memory<Range> || in_file<Range>;

/// Whatever tells a source's element and shape.
template <readable Range> decltype(auto) shape_of(Range& source) {
    if constexpr (in_file<Range>) {
        return source;
    } else {
        return detail::view_of(source);
    }
}

template <class Range>
using read_t =
    typename std::remove_cvref_t<decltype(detail::shape_of(std::declval<Range&>()))>::value_type;

/// An uninitialised, dense owner in space `Space` with the shape of `source`.
template <space Space, class Range> auto make_like(Range& source, const stream& s, call_site site) {
    using T = read_t<Range>;
    const auto& view = detail::shape_of(source);
    if constexpr (gridded<Range>) {
        constexpr int rank = rank_of<Range>;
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
template <detail::readable Range>
[[nodiscard]] auto to_device(Range&& source, stream_ref s = {}, call_site site = {}) {
    auto result = detail::make_like<space::device>(source, detail::access::owned(s), site);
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
template <detail::readable Range>
[[nodiscard]] auto to_host(Range&& source, stream_ref s = {}, call_site site = {}) {
    auto result = detail::make_like<space::host>(source, detail::no_stream, site);
    ferry::copy(result, source, s, site);
    return result;
}

/// The same as a `std::vector`, which holds a grid's elements in row-major order. Blocks.
template <detail::readable Range>
[[nodiscard]] auto to_vector(Range&& source, stream_ref s = {}, call_site site = {}) {
    using T = detail::read_t<Range>;
    // GCC shows an importing file too little of std::vector otherwise.
    static_assert(std::same_as<T, bool> || memory<std::vector<T>>,
                  "ferry::to_vector: put #include <vector> before import ferry");
    if constexpr (detail::gridded<Range> || std::same_as<T, bool>) {
        const auto dense = ferry::to_host(source, s, site);
        return std::vector<T>(dense.data(), dense.data() + dense.size());
    } else {
        std::vector<T> result(detail::shape_of(source).size());
        ferry::copy(result, source, s, site);
        return result;
    }
}

} // namespace ferry::inline FERRY_ABI
