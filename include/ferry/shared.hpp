#pragma once

// Device memory that another process can map.

#include <ferry/owning_span.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// Names shared memory, and keeps it alive. Send its three numbers to the other process: the
/// descriptor as SCM_RIGHTS over a Unix socket, or by inheritance.
class shared_handle {
public:
    shared_handle() noexcept = default;
    /// Takes over the descriptor, which it closes in the end. Throws if that is not open.
    shared_handle(int descriptor, detail::count bytes, detail::count element_size);
    shared_handle(shared_handle&& other) noexcept { swap(other); }
    shared_handle& operator=(shared_handle other) noexcept {
        swap(other);
        return *this;
    }
    ~shared_handle();

    [[nodiscard]] int descriptor() const noexcept { return descriptor_; }
    [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }
    [[nodiscard]] std::size_t element_size() const noexcept { return element_size_; }

private:
    void swap(shared_handle& other) noexcept {
        std::swap(descriptor_, other.descriptor_);
        std::swap(bytes_, other.bytes_);
        std::swap(element_size_, other.element_size_);
    }

    int descriptor_ = -1;
    std::size_t bytes_ = 0;
    std::size_t element_size_ = 0;
};

} // namespace ferry::inline FERRY_ABI

namespace ferry::inline FERRY_ABI::detail {

void* allocate_shareable(const allocation_params& params, count n);
void release_shareable(void* data) noexcept;
shared_handle share_memory(const region& whole, call_site site);
storage open_shared_memory(const shared_handle& handle, std::size_t element_size, call_site site);

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// Device memory for `share`. It is not pooled, and each allocation takes a file descriptor.
template <class T> class shareable_allocator {
public:
    using value_type = T;
    static constexpr space memory_space = space::device;

    shareable_allocator() = default;
    constexpr explicit shareable_allocator(int device) noexcept : device_(device) {}

    [[nodiscard]] constexpr int device() const noexcept { return device_; }

    [[nodiscard]] T* allocate(detail::count n) const {
        return static_cast<T*>(
            detail::allocate_shareable({memory_space, device_, sizeof(T), alignof(T)}, n));
    }
    /// Waits for the device.
    void deallocate(T* data, std::size_t) const noexcept { detail::release_shareable(data); }

private:
    int device_ = current_device;
};

template <class T> using shareable_span = device_span<T, shareable_allocator<T>>;

/// Blocks until the work on the span so far is done, so the other process finds it initialised.
template <class T>
[[nodiscard]] shared_handle share(const shareable_span<T>& span, call_site site = {}) {
    return detail::share_memory(detail::region_of(span), site);
}

/// The memory lives until the last process has dropped its owners and handles, or has ended.
template <element T>
[[nodiscard]] shareable_span<T> open_shared(const shared_handle& handle, call_site site = {}) {
    return detail::access::make<shareable_span<T>>(
        shareable_allocator<T>(), detail::open_shared_memory(handle, sizeof(T), site));
}

} // namespace ferry::inline FERRY_ABI
