#pragma once

#include <ferry/detail/storage.hpp>
#include <ferry/memory.hpp>

namespace ferry::inline FERRY_ABI::detail {

storage lock_pages(const region& range, call_site site);

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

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
