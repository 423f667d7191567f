#pragma once

#include <ferry/memory.hpp>

FERRY_EXPORT namespace ferry {

namespace detail {

/// Throws `wrong_space` unless the region lies where it says.
void check_claim(const region& claimed, call_site site);
bool is_page_locked(const region& range, call_site site);
/// `n`, if that many elements have a size in bytes.
std::size_t checked_count(count n, std::size_t element_size);

/// Unwraps a fancy pointer such as `thrust::device_ptr`.
template <class T> T* raw_pointer(T* p) noexcept { return p; }

template <class P>
    requires requires(const P& p) { p.get(); }
auto raw_pointer(const P& p) {
    return detail::raw_pointer(p.get());
}

template <class C>
concept foreign_container = requires(C& c) {
    detail::raw_pointer(c.data());
    { c.size() } -> integer;
} && !gridded<C>;

template <space S> struct claim_fn {
    template <class P>
        requires requires(const P& p) { detail::raw_pointer(p); }
    [[nodiscard]] auto operator()(const P& pointer, count n) const {
        auto* const data = detail::raw_pointer(pointer);
        using T = std::remove_pointer_t<decltype(detail::raw_pointer(pointer))>;
        return checked(basic_view<T, S>(data, checked_count(n, sizeof(T))), n.site);
    }

    template <foreign_container C>
        requires std::is_lvalue_reference_v<C> || std::is_trivially_copyable_v<C>
    [[nodiscard]] auto operator()(C&& container, call_site site = {}) const {
        return (*this)(container.data(), {container.size(), site});
    }

    template <mdspan_like M>
    [[nodiscard]] auto operator()(const M& grid, call_site site = {}) const {
        const region shape = detail::region_of(grid);
        using view = grid_view<typename M::element_type, rank_of<const M>, S>;
        return checked(view(grid.data_handle(), shape.extents, shape.strides), site);
    }

private:
    template <class View> static View checked(View view, call_site site) {
        check_claim(detail::describe(view), site);
        return view;
    }
};

} // namespace detail

/// A view of memory that other code owns and keeps alive, from `(pointer, n)`, a container such as
/// Thrust's or RMM's, or an mdspan. Throws `wrong_space` if the driver says that it is elsewhere.
inline constexpr detail::claim_fn<space::device> as_device{};
inline constexpr detail::claim_fn<space::pinned> as_pinned{};
inline constexpr detail::claim_fn<space::managed> as_managed{};

/// Whether all of the range is page-locked. An empty range is not.
template <memory R> [[nodiscard]] bool is_pinned(R&& range, detail::call_site site = {}) {
    return detail::is_page_locked(detail::region_of(range), site);
}

} // namespace ferry
