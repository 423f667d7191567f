#pragma once

#include <ferry/allocator.hpp>

namespace ferry::inline FERRY_ABI::detail {

void* reserve_growable(const allocation_params& params, count n, std::size_t max_bytes);
bool resize_growable(void* data, std::size_t bytes);
void release_growable(void* data) noexcept;

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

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
