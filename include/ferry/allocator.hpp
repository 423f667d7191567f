#pragma once

#include <ferry/stream.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// What an owner needs from an allocator; `std::allocator` fits. An allocator may also have:
///  - `static constexpr space memory_space`, if its memory is not plain host memory;
///  - `allocate(n, stream)` and `deallocate(p, n, stream)`, which work in that stream's order;
///  - `try_expand(p, n, new_n)` and `try_shrink(p, n, new_n)`: true if they resized in place.
template <class Alloc, class T>
concept allocator_for =
    std::copy_constructible<Alloc> && std::same_as<typename Alloc::value_type, T> &&
    requires(Alloc& a, T* p, std::size_t n) {
        { a.allocate(n) } -> std::same_as<T*>;
        a.deallocate(p, n);
    };

} // namespace ferry::inline FERRY_ABI

namespace ferry::inline FERRY_ABI::detail {

/// What to allocate, apart from how many.
struct allocation_params {
    space where;
    int device;
    std::size_t element_size;
    std::size_t alignment;
};

void* allocate(const allocation_params& params, count n, const stream& s);
void deallocate(void* data, const stream& s) noexcept;

/// Names the same stream, and keeps it alive, but never closes it.
stream stand_in_for(const stream& s, call_site site);
/// Device memory from the pool of `home`, in the order of `user`; with no `user`, the driver's own.
void* allocate_for(stream_ref user, std::size_t bytes, std::size_t alignment, const stream& home);
void deallocate_after(stream_ref user, void* data) noexcept;

void* reserve_growable(const allocation_params& params, count n, std::size_t max_bytes);
bool resize_growable(void* data, std::size_t bytes);
void release_growable(void* data) noexcept;

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// ferry's own allocator for space `Space`. With no stream it asks the driver; with one it is
/// pooled.
template <class T, space Space> class basic_allocator {
public:
    using value_type = T;
    static constexpr space memory_space = Space;

    // std::allocator_traits cannot rebind a template that has a value parameter.
    template <class Other> struct rebind {
        using other = basic_allocator<Other, Space>;
    };

    basic_allocator() = default;
    constexpr explicit basic_allocator(int device) noexcept
        requires(Space == space::device || Space == space::managed)
        : device_(device) {}
    template <class Other>
    constexpr basic_allocator(const basic_allocator<Other, Space>& other) noexcept
        : device_(other.device()) {}

    [[nodiscard]] constexpr int device() const noexcept { return device_; }

    [[nodiscard]] T* allocate(detail::count n, const stream& s = detail::no_stream) const {
        return static_cast<T*>(detail::allocate({Space, device_, sizeof(T), alignof(T)}, n, s));
    }
    void deallocate(T* data, std::size_t, const stream& s = detail::no_stream) const noexcept {
        detail::deallocate(data, s);
    }

    /// Any one can free what another allocated.
    template <class Other>
    constexpr bool operator==(const basic_allocator<Other, Space>&) const noexcept {
        return true;
    }

private:
    int device_ = current_device;
};

template <class T> using host_allocator = basic_allocator<T, space::host>;
template <class T> using pinned_allocator = basic_allocator<T, space::pinned>;
template <class T> using device_allocator = basic_allocator<T, space::device>;
template <class T> using managed_allocator = basic_allocator<T, space::managed>;

/// Device memory that grows in place. It reserves addresses once and maps pages as they are
/// needed, so `resize` keeps the address, copies nothing, and never needs both sizes at once.
template <class T> class growable_allocator {
public:
    using value_type = T;
    static constexpr space memory_space = space::device;

    growable_allocator() = default;
    /// `max_bytes` is the address range of each allocation; 0 is the size of the device.
    /// A span that outgrows its range moves to a new one.
    constexpr explicit growable_allocator(int device, std::size_t max_bytes = 0) noexcept
        : device_(device), max_bytes_(max_bytes) {}

    [[nodiscard]] constexpr int device() const noexcept { return device_; }

    [[nodiscard]] T* allocate(detail::count n) const {
        return static_cast<T*>(detail::reserve_growable(
            {memory_space, device_, sizeof(T), alignof(T)}, n, max_bytes_));
    }
    /// Waits for the device.
    void deallocate(T* data, std::size_t) const noexcept { detail::release_growable(data); }

    bool try_expand(T* data, std::size_t, std::size_t n) const {
        return detail::resize_growable(data, n * sizeof(T));
    }
    /// Waits for the device if there is anything to unmap.
    bool try_shrink(T* data, std::size_t, std::size_t n) const {
        return detail::resize_growable(data, n * sizeof(T));
    }

private:
    int device_ = current_device;
    std::size_t max_bytes_ = 0;
};

} // namespace ferry::inline FERRY_ABI
