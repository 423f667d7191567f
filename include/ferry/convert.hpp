#pragma once

#include <ferry/grid.hpp>

FERRY_EXPORT namespace ferry {

namespace detail {

/// An uninitialised, dense owner in space `S` with the shape of `source`.
template <space S, class R> auto make_like(const R& source, const stream& s, call_site site) {
    using T = value_t<const R>;
    const auto view = detail::view_of(source);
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

/// The bytes of flat memory, in the same space. Never waits.
template <detail::borrowable_flat R> [[nodiscard]] auto as_bytes(R&& range) {
    const auto view = detail::view_of(range);
    return basic_view<const std::byte, detail::space_of<R>>(
        reinterpret_cast<const std::byte*>(view.data()), view.size_bytes());
}

template <detail::borrowable_flat R>
    requires writable_memory<R>
[[nodiscard]] auto as_writable_bytes(R&& range) {
    const auto view = detail::view_of(range);
    return basic_view<std::byte, detail::space_of<R>>(reinterpret_cast<std::byte*>(view.data()),
                                                      view.size_bytes());
}

} // namespace ferry
