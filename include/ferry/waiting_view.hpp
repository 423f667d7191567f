#pragma once

#include <ferry/grid_view.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// A part of a pinned or managed owner: a flat or grid `View` that waits as the owner does, when
/// the host touches it or it becomes a view that the host can read. Nothing else on it waits.
template <class View>
class waiting_view : public detail::view_calls<waiting_view<View>, View,
                                               typename View::const_view_type, View::memory_space> {
    using count = detail::count;
    using T = typename View::element_type;
    static constexpr bool is_grid = requires { View::rank(); };

public:
    using element_type = T;
    using value_type = typename View::value_type;
    static constexpr space memory_space = View::memory_space;

    waiting_view() = default;
    FERRY_HOST_DEVICE waiting_view(View view, detail::block_waiter owner) noexcept
        : view_(view), owner_(owner) {}

    template <class Other>
        requires std::same_as<typename Other::const_view_type, View>
    FERRY_HOST_DEVICE waiting_view(const waiting_view<Other>& other) noexcept
        : view_(other.view_), owner_(other.owner_) {}

    /// The plain view, at once.
    [[nodiscard]] FERRY_HOST_DEVICE View unsynchronized() const noexcept { return view_; }

    // These wait.

    [[nodiscard]] FERRY_HOST_DEVICE View view(call_site site = {}) const { return ready(site); }
    [[nodiscard]] FERRY_HOST_DEVICE decltype(auto) data(call_site site = {}) const& {
        return ready(site).data();
    }
    [[nodiscard]] FERRY_HOST_DEVICE T* data(call_site site = {}) const&& {
        return ready(site).data();
    }
    [[nodiscard]] FERRY_HOST_DEVICE T* begin(call_site site = {}) const
        requires(!is_grid)
    {
        return data(site);
    }
    [[nodiscard]] FERRY_HOST_DEVICE T* end(call_site site = {}) const
        requires(!is_grid)
    {
        return data(site) + size();
    }
    FERRY_HOST_DEVICE T& operator[](count index) const { return ready(index.site)[index]; }
    template <class... Rest> FERRY_HOST_DEVICE T& operator()(count first, Rest... rest) const {
        return ready(first.site)(first, rest...);
    }
    [[nodiscard]] value_type read(count index, stream_ref s = {}) const {
        return view_.read(index, s);
    }

    /// To whatever view or mdspan `View` converts to. A device view is for a kernel, so that one
    /// does not wait.
    template <class To>
        requires(detail::mdspan_like<To> || requires { typename To::const_view_type; }) &&
                std::convertible_to<View, To>
    FERRY_HOST_DEVICE operator To() const {
        if constexpr (detail::host_reaches<detail::declared_space<To>>)
            owner_.wait_if_busy(call_site::unknown());
        return view_;
    }

    // These are `View`'s, and give waiting views where that gives views.

    // clang-format off
    [[nodiscard]] FERRY_HOST_DEVICE static constexpr int rank() noexcept requires is_grid { return View::rank(); }
    [[nodiscard]] FERRY_HOST_DEVICE std::size_t size() const noexcept { return view_.size(); }
    [[nodiscard]] FERRY_HOST_DEVICE std::size_t size_bytes() const noexcept { return size() * sizeof(T); }
    [[nodiscard]] FERRY_HOST_DEVICE bool empty() const noexcept { return view_.empty(); }
    [[nodiscard]] FERRY_HOST_DEVICE std::size_t extent(count axis) const { return view_.extent(axis); }
    [[nodiscard]] FERRY_HOST_DEVICE std::size_t stride(count axis) const { return view_.stride(axis); }
    [[nodiscard]] FERRY_HOST_DEVICE std::size_t stride_bytes(count axis) const { return view_.stride_bytes(axis); }
    [[nodiscard]] FERRY_HOST_DEVICE waiting_view first(count n) const { return {view_.first(n), owner_}; }
    [[nodiscard]] FERRY_HOST_DEVICE waiting_view last(count n) const { return {view_.last(n), owner_}; }
    [[nodiscard]] FERRY_HOST_DEVICE waiting_view subspan(count offset) const { return {view_.subspan(offset), owner_}; }
    [[nodiscard]] FERRY_HOST_DEVICE waiting_view subspan(count offset, count n) const { return {view_.subspan(offset, n), owner_}; }
    [[nodiscard]] FERRY_HOST_DEVICE waiting_view transposed() const noexcept { return {view_.transposed(), owner_}; }
    // clang-format on
    [[nodiscard]] FERRY_HOST_DEVICE auto flat(call_site site = {}) const {
        return waiting_view<decltype(view_.flat())>(view_.flat(site), owner_);
    }
    template <class... Cuts> [[nodiscard]] FERRY_HOST_DEVICE auto slice(Cuts... cuts) const {
        return waiting_view<decltype(view_.slice(cuts...))>(view_.slice(cuts...), owner_);
    }

private:
    template <class> friend class waiting_view;
    friend struct detail::access;

    [[nodiscard]] const detail::block_waiter& store() const noexcept { return owner_; }
    [[nodiscard]] FERRY_HOST_DEVICE const View& ready(call_site site) const {
        owner_.wait_if_busy(site);
        return view_;
    }

    View view_;
    detail::block_waiter owner_;
};

} // namespace ferry::inline FERRY_ABI

namespace ferry::inline FERRY_ABI::detail {

template <class View> region describe(const waiting_view<View>& part) noexcept {
    return describe(part.unsynchronized());
}

/// What an owner gives for a `View` of a part of it.
template <class View>
using part_t = std::conditional_t<both_reach<View::memory_space>, waiting_view<View>, View>;

/// A view of some of `whole`, which waits if `whole` does.
template <class Range, class View> auto part_of(Range& whole, View view) noexcept {
    if constexpr (both_reach<View::memory_space> && requires { access::store(whole); }) {
        return waiting_view<View>(view, access::store(whole));
    } else {
        return view;
    }
}

} // namespace ferry::inline FERRY_ABI::detail

template <class T, ferry::space Space>
inline constexpr bool
    std::ranges::enable_borrowed_range<ferry::waiting_view<ferry::basic_view<T, Space>>> = true;
