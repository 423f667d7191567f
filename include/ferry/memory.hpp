#pragma once

#include <ferry/waiting_view.hpp>

namespace ferry::inline FERRY_ABI::detail {

template <class Range>
concept ferry_view = requires(Range& r) {
    { detail::describe(r) } -> std::same_as<region>;
};

// view_of(x) sees any memory as one of ferry's views, without waiting.

template <owner Range> auto view_of(Range& r) noexcept { return access::peek(r); }

template <ferry_view Range> auto view_of(Range& r) noexcept { return r.unsynchronized(); }

template <class Range>
    requires(!owner<Range> && !ferry_view<Range> && contiguous<Range>)
auto view_of(Range& r) {
    return host_view<range_element<Range>>(std::data(r), std::size(r));
}

template <mdspan_like Range> auto view_of(Range& r) {
    using T = typename Range::element_type;
    constexpr int rank = Range::rank();
    std::size_t extents[rank];
    std::size_t strides[rank];
    for (std::size_t axis = 0; axis < Range::rank(); ++axis) {
        extents[axis] = static_cast<std::size_t>(r.extent(axis));
        strides[axis] = static_cast<std::size_t>(r.stride(axis)) * sizeof(T);
    }
    return host_grid_view<T, rank>(r.data_handle(), extents, strides);
}

template <class Range> using view_t = decltype(detail::view_of(std::declval<Range&>()));
template <class Range> using element_t = typename view_t<Range>::element_type;
template <class Range> using value_t = typename view_t<Range>::value_type;
template <class Range> inline constexpr space space_of = view_t<Range>::memory_space;

template <class Range>
concept gridded = requires { view_t<Range>::rank(); };

template <class Range> inline constexpr int rank_of = 1;
template <gridded Range> inline constexpr int rank_of<Range> = view_t<Range>::rank();

template <class Range> region region_of(Range& r) {
    if constexpr (owner<Range>) {
        return detail::describe(detail::view_of(r), access::store(r).get());
    } else if constexpr (std::is_array_v<Range>) {
        region array = detail::describe(detail::view_of(r));
        array.find_symbol = runtime_find_symbol;
        return array;
    } else {
        return detail::describe(detail::view_of(r));
    }
}

/// Whether the memory outlives an argument deduced as `Range&&`: it is named, or it only borrows.
template <class Range>
concept outlives_call =
    std::is_lvalue_reference_v<Range> || ferry_view<Range> || mdspan_like<Range> ||
    std::ranges::enable_borrowed_range<std::remove_cv_t<Range>> ||
    (std::is_trivially_copyable_v<Range> &&
     std::same_as<element_t<Range>, element_t<const Range>> && !std::is_const_v<Range>);

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// Anything that ferry can copy: an owner, a view, a sized contiguous range, or an mdspan.
template <class Range>
concept memory = requires { typename detail::view_t<Range>; };

template <class Range>
concept host_memory = memory<Range> && (detail::space_of<Range> == space::host ||
                                        detail::space_of<Range> == space::pinned);

template <class Range>
concept device_memory = memory<Range> && detail::space_of<Range> == space::device;

template <class Range>
concept managed_memory = memory<Range> && detail::space_of<Range> == space::managed;

template <class Range>
concept writable_memory =
    memory<Range> && element<detail::value_t<Range>> && !std::is_const_v<detail::element_t<Range>>;

template <class Dst, class Src>
concept copyable = writable_memory<Dst> && memory<Src> &&
                   std::same_as<detail::value_t<Dst>, detail::value_t<Src>> &&
                   detail::rank_of<Dst> == detail::rank_of<Src>;

} // namespace ferry::inline FERRY_ABI

namespace ferry::inline FERRY_ABI::detail {

template <class Range>
concept flat_memory = memory<Range> && !gridded<Range>;

template <class Range>
concept borrowable_flat = flat_memory<Range> && outlives_call<Range>;

template <class Range>
concept destination = writable_memory<Range> && outlives_call<Range>;

/// A sized random-access range whose elements the host can touch.
template <class Range>
concept host_range =
    declared_space<std::remove_cvref_t<Range>> != space::device && !device_container<Range> &&
    std::ranges::random_access_range<Range&> && std::ranges::sized_range<Range&>;

template <class Type>
concept is_about_file = requires { typename std::remove_cvref_t<Type>::names_a_file; };

/// Says at compile time why `Dst` cannot be written, or `Src` copied to it.
template <class Dst, class Src = Dst> constexpr void explain_refusal() {
    if constexpr (std::is_pointer_v<std::remove_reference_t<Dst>> ||
                  std::is_pointer_v<std::remove_reference_t<Src>>) {
        static_assert(never<Dst>, "ferry: a pointer has no size; pass std::span(p, n) for host "
                                  "memory, or as_device(p, n) for device memory");
    } else if constexpr (is_about_file<Dst> || is_about_file<Src>) {
        static_assert(never<Dst>,
                      "ferry: a file is no memory; copy to or from its as<T>(), or use load");
    } else if constexpr ((host_range<Dst> && !memory<Dst>) || (host_range<Src> && !memory<Src>)) {
        static_assert(never<Dst>, "ferry: this range is not contiguous; use transform");
    } else if constexpr (!memory<Dst> || !memory<Src>) {
        static_assert(never<Dst>,
                      "ferry: not contiguous memory; for a Thrust, RMM or CCCL container use "
                      "as_device, and for a __device__ variable as_symbol");
    } else if constexpr (!element<value_t<Dst>>) {
        static_assert(explain_element<value_t<Dst>>());
    } else if constexpr (!std::same_as<value_t<Dst>, value_t<Src>>) {
        static_assert(never<Dst>,
                      "ferry: element types differ; convert with transform, or use as_bytes");
    } else if constexpr (rank_of<Dst> != rank_of<Src>) {
        static_assert(never<Dst>, "ferry: ranks differ; shape flat memory with as_grid");
    } else if constexpr (std::is_const_v<element_t<Dst>>) {
        static_assert(never<Dst>, "ferry: the destination is const; it is the first argument");
    } else {
        static_assert(never<Dst>, "ferry: the destination is a temporary owner; give it a name");
    }
}

/// Throws unless the bytes are a whole number of well-aligned elements.
void check_reinterpretation(const void* data, std::size_t bytes, std::size_t element_size,
                            std::size_t alignment, call_site site);

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// The same flat memory as elements of `T`, which are const if the range's are. Never waits.
template <element T, detail::borrowable_flat Range>
[[nodiscard]] auto view_as(Range&& range, call_site site = {}) {
    using result = std::conditional_t<std::is_const_v<detail::element_t<Range>>, const T, T>;
    const auto view = detail::view_of(range);
    if constexpr (sizeof(T) != 1)
        detail::check_reinterpretation(view.data(), view.size_bytes(), sizeof(T), alignof(T), site);
    return detail::part_of(
        range, basic_view<result, detail::space_of<Range>>(reinterpret_cast<result*>(view.data()),
                                                           view.size_bytes() / sizeof(T)));
}

template <detail::borrowable_flat Range> [[nodiscard]] auto as_bytes(Range&& range) {
    return ferry::view_as<const std::byte>(range);
}

template <detail::borrowable_flat Range>
    requires writable_memory<Range>
[[nodiscard]] auto as_writable_bytes(Range&& range) {
    return ferry::view_as<std::byte>(range);
}

} // namespace ferry::inline FERRY_ABI
