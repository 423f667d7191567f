#pragma once

#include <ferry/grid_view.hpp>

FERRY_EXPORT namespace ferry {

namespace detail {

template <class R>
concept owner = requires(R& r) { access::peek(r); };

template <class R>
concept ferry_view = requires(R& r) {
    { detail::describe(r) } -> std::same_as<region>;
};

// view_of(x) sees any memory as one of ferry's views, without waiting.

template <owner R> auto view_of(R& r) noexcept { return access::peek(r); }

template <ferry_view R> auto view_of(R& r) noexcept { return r; }

template <class R>
    requires(!owner<R> && !ferry_view<R> && contiguous<R>)
auto view_of(R& r) {
    return host_view<range_element<R>>(std::data(r), std::size(r));
}

template <mdspan_like R> auto view_of(R& r) {
    using T = typename R::element_type;
    constexpr int rank = R::rank();
    std::size_t extents[rank];
    std::size_t strides[rank];
    for (std::size_t axis = 0; axis < R::rank(); ++axis) {
        extents[axis] = static_cast<std::size_t>(r.extent(axis));
        strides[axis] = static_cast<std::size_t>(r.stride(axis)) * sizeof(T);
    }
    return host_grid_view<T, rank>(r.data_handle(), extents, strides);
}

template <class R> using view_t = decltype(detail::view_of(std::declval<R&>()));
template <class R> using element_t = typename view_t<R>::element_type;
template <class R> using value_t = typename view_t<R>::value_type;
template <class R> inline constexpr space space_of = view_t<R>::memory_space;

template <class R>
concept gridded = requires { view_t<R>::rank(); };

template <class R> inline constexpr int rank_of = 1;
template <gridded R> inline constexpr int rank_of<R> = view_t<R>::rank();

template <class R> region region_of(R& r) {
    if constexpr (owner<R>) {
        return detail::describe(detail::view_of(r), access::store(r).get());
    } else {
        return detail::describe(detail::view_of(r));
    }
}

/// Whether the memory outlives an argument deduced as `R&&`: it is named, or it only borrows.
template <class R>
concept outlives_call = std::is_lvalue_reference_v<R> || ferry_view<R> || mdspan_like<R> ||
                        std::ranges::enable_borrowed_range<std::remove_cv_t<R>> ||
                        (std::is_trivially_copyable_v<R> &&
                         std::same_as<element_t<R>, element_t<const R>> && !std::is_const_v<R>);

} // namespace detail

/// Anything that ferry can copy: an owner, a view, a sized contiguous range, or an mdspan.
template <class R>
concept memory = requires { typename detail::view_t<R>; };

template <class R>
concept host_memory =
    memory<R> && (detail::space_of<R> == space::host || detail::space_of<R> == space::pinned);

template <class R>
concept device_memory = memory<R> && detail::space_of<R> == space::device;

template <class R>
concept managed_memory = memory<R> && detail::space_of<R> == space::managed;

template <class R>
concept writable_memory =
    memory<R> && element<detail::value_t<R>> && !std::is_const_v<detail::element_t<R>>;

template <class Dst, class Src>
concept copyable = writable_memory<Dst> && memory<Src> &&
                   std::same_as<detail::value_t<Dst>, detail::value_t<Src>> &&
                   detail::rank_of<Dst> == detail::rank_of<Src>;

namespace detail {

template <class R>
concept flat_memory = memory<R> && !gridded<R>;

template <class R>
concept borrowable_flat = flat_memory<R> && outlives_call<R>;

template <class R>
concept destination = writable_memory<R> && outlives_call<R>;

/// Says at compile time why `Dst` cannot be written, or `Src` copied to it.
template <class Dst, class Src = Dst> constexpr void explain_refusal() {
    if constexpr (!memory<Dst> || !memory<Src>) {
        static_assert(never<Dst>, "ferry: not contiguous memory; for a pointer or a Thrust or RMM "
                                  "container, use as_device");
    } else if constexpr (!element<value_t<Dst>>) {
        static_assert(never<Dst>, "ferry: the element type is not trivially copyable; if its bytes "
                                  "may be copied, specialise enable_bitwise_copy");
    } else if constexpr (!std::same_as<value_t<Dst>, value_t<Src>>) {
        static_assert(never<Dst>,
                      "ferry::copy: element types differ; convert first, or use as_bytes");
    } else if constexpr (rank_of<Dst> != rank_of<Src>) {
        static_assert(never<Dst>, "ferry::copy: ranks differ; shape flat memory with as_grid");
    } else if constexpr (std::is_const_v<element_t<Dst>>) {
        static_assert(never<Dst>, "ferry: the destination is const; it is the first argument");
    } else {
        static_assert(never<Dst>, "ferry: the destination is a temporary owner; give it a name");
    }
}

} // namespace detail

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
