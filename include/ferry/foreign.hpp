#pragma once

#include <ferry/detail/storage.hpp>
#include <ferry/memory.hpp>

namespace ferry::inline FERRY_ABI::detail {

/// Throws `wrong_space` unless the region lies where it says.
void check_claim(const region& claimed, call_site site);
bool is_page_locked(const region& range, call_site site);
/// `n`, if that many elements have a size in bytes.
std::size_t checked_count(count n, std::size_t element_size);

/// Unwraps a fancy pointer such as `thrust::device_ptr`.
template <class T> T* raw_pointer(T* p) noexcept { return p; }

template <class Pointer>
    requires requires(const Pointer& p) { p.get(); }
auto raw_pointer(const Pointer& p) {
    return detail::raw_pointer(p.get());
}

template <class Container>
concept foreign_container = requires(Container& c) {
    detail::raw_pointer(c.data());
    { c.size() } -> integer;
} && !gridded<Container>;

template <space Space> struct claim_fn {
    template <class Pointer>
        requires requires(Pointer& p) { detail::raw_pointer(p); }
    [[nodiscard]] auto operator()(Pointer&& pointer, count n) const {
        auto* const data = detail::raw_pointer(pointer);
        using T = std::remove_pointer_t<decltype(detail::raw_pointer(pointer))>;
        return checked(basic_view<T, Space>(data, checked_count(n, sizeof(T))), n.site);
    }

    template <foreign_container Container>
        requires std::is_lvalue_reference_v<Container> || std::is_trivially_copyable_v<Container>
    [[nodiscard]] auto operator()(Container&& container, call_site site = {}) const {
        return (*this)(container.data(), {container.size(), site});
    }

    template <mdspan_like Mdspan>
    [[nodiscard]] auto operator()(const Mdspan& grid, call_site site = {}) const {
        const region shape = detail::region_of(grid);
        using view = grid_view<typename Mdspan::element_type, rank_of<const Mdspan>, Space>;
        return checked(view(grid.data_handle(), shape.extents, shape.strides), site);
    }

private:
    template <class View> static View checked(View view, call_site site) {
        check_claim(detail::describe(view), site);
        return view;
    }
};

/// The address on the device of a `__device__` or `__constant__` variable.
void* symbol_address(const void* symbol, std::size_t bytes, runtime_lookup find, int device,
                     call_site site);

/// The elements of a variable: those of an array, through all its axes, or the variable itself.
template <class Variable> struct symbol_element : std::remove_all_extents<Variable> {};
template <contiguous Variable>
    requires std::is_class_v<Variable>
struct symbol_element<Variable> : std::type_identity<range_element<Variable>> {};

/// It is hidden for the reason that `launch_fn` is.
struct [[gnu::visibility("hidden")]] as_symbol_fn {
    template <class Variable>
    [[nodiscard]] auto operator()(Variable& variable, int device = current_device,
                                  call_site site = {}) const {
        using T = typename symbol_element<Variable>::type;
        constexpr std::size_t element_size = sizeof(T);
        void* const address = symbol_address(__builtin_addressof(variable), sizeof(Variable),
                                             runtime_find_symbol, device, site);
        return device_view<T>(static_cast<T*>(address), sizeof(Variable) / element_size);
    }
};

storage lock_pages(const region& range, call_site site);

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// A view of memory that other code owns and keeps alive, from `(pointer, n)`, a container such as
/// Thrust's or RMM's, or an mdspan. Throws `wrong_space` if the driver says that it is elsewhere.
inline constexpr detail::claim_fn<space::device> as_device{};
inline constexpr detail::claim_fn<space::pinned> as_pinned{};
inline constexpr detail::claim_fn<space::managed> as_managed{};

/// `as_symbol(variable [, device])` is a flat device view of a `__device__` or `__constant__`
/// variable. The first call for a variable loads its file's kernels, which may wait for the device.
inline constexpr detail::as_symbol_fn as_symbol{};

/// Whether all of the range is page-locked. An empty range is not.
template <memory Range> [[nodiscard]] bool is_pinned(Range&& range, call_site site = {}) {
    return detail::is_page_locked(detail::region_of(range), site);
}

/// Keeps existing host memory page-locked. That memory must outlive the guard, whose destructor
/// waits for the device.
template <class T> class [[nodiscard]] pin_guard {
public:
    pin_guard() = default;
    explicit pin_guard(host_view<T> range, call_site site = {})
        : lock_(detail::lock_pages(detail::describe(range), site)) {}

    /// Never waits.
    [[nodiscard]] pinned_view<T> view() const& noexcept {
        return pinned_view<T>(static_cast<T*>(lock_.data()), lock_.size());
    }
    void view() const&& = delete; // ferry: name the guard

    /// Blocks until the work that ferry queued through `view()`, and declared work, is done.
    void wait(call_site site = {}) const { lock_.wait(site); }
    void reset() noexcept { lock_ = {}; }

private:
    detail::storage lock_;
};

template <detail::borrowable_flat Range>
    requires(detail::space_of<Range> == space::host)
pin_guard<detail::element_t<Range>> pin(Range&& range, call_site site = {}) {
    return pin_guard<detail::element_t<Range>>(detail::view_of(range), site);
}

} // namespace ferry::inline FERRY_ABI
