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

} // namespace ferry::inline FERRY_ABI
