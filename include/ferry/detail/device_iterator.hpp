#pragma once

#include <ferry/detail/checks.hpp>

namespace ferry::inline FERRY_ABI::detail {

/// Walks device memory in a kernel. It is not contiguous to the standard library, so `std::span`
/// and its kin do not take a device view for host memory.
template <class T> class device_iterator {
public:
    using iterator_category = std::random_access_iterator_tag;
    using value_type = std::remove_const_t<T>;
    using difference_type = std::ptrdiff_t;
    using pointer = T*;
    using reference = T&;

    device_iterator() = default;
    FERRY_HOST_DEVICE device_iterator(T* at, call_site site) noexcept : at_(at), site_(site) {}

    /// On the host this ends the program with a message, in every build.
    FERRY_HOST_DEVICE T& operator*() const noexcept {
#ifndef FERRY_IN_KERNEL
        abort_unless_host_plays_device(site_);
#endif
        return *at_;
    }

    // clang-format off
    using self = device_iterator;
    FERRY_HOST_DEVICE T* operator->() const noexcept { return __builtin_addressof(**this); }
    FERRY_HOST_DEVICE T& operator[](difference_type n) const noexcept { return *(*this + n); }
    FERRY_HOST_DEVICE self& operator+=(difference_type n) noexcept { return at_ += n, *this; }
    FERRY_HOST_DEVICE self& operator-=(difference_type n) noexcept { return *this += -n; }
    FERRY_HOST_DEVICE self& operator++() noexcept { return *this += 1; }
    FERRY_HOST_DEVICE self& operator--() noexcept { return *this -= 1; }
    FERRY_HOST_DEVICE self operator++(int) noexcept { return ++*this - 1; }
    FERRY_HOST_DEVICE self operator--(int) noexcept { return --*this + 1; }
    FERRY_HOST_DEVICE friend self operator+(self a, difference_type n) noexcept { return a += n; }
    FERRY_HOST_DEVICE friend self operator+(difference_type n, self a) noexcept { return a += n; }
    FERRY_HOST_DEVICE friend self operator-(self a, difference_type n) noexcept { return a -= n; }
    FERRY_HOST_DEVICE friend difference_type operator-(self a, self b) noexcept { return a.at_ - b.at_; }
    FERRY_HOST_DEVICE friend bool operator==(self a, self b) noexcept { return a.at_ == b.at_; }
    FERRY_HOST_DEVICE friend bool operator<(self a, self b) noexcept { return a.at_ < b.at_; }
    FERRY_HOST_DEVICE friend bool operator>(self a, self b) noexcept { return b < a; }
    FERRY_HOST_DEVICE friend bool operator<=(self a, self b) noexcept { return !(b < a); }
    FERRY_HOST_DEVICE friend bool operator>=(self a, self b) noexcept { return !(a < b); }
    // clang-format on

private:
    T* at_ = nullptr;
    call_site site_ = call_site::unknown();
};

} // namespace ferry::inline FERRY_ABI::detail
