#pragma once

// ferry's pool as a memory resource of CCCL and RMM. This header is optional, and is not in the
// module. A file that uses it includes it, and does not import ferry.

// Before CCCL 3.1 resources exist only on request.
#ifndef LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE
#define LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE
#endif

#include <ferry/ferry.hpp>

#include <cuda/memory_resource>

#include <memory>

namespace ferry::inline FERRY_ABI {

/// Device memory from one stream's pool. Calls that name that stream cost what a span does; with
/// any other stream they also record an event. Copies share the pool, and may outlive the stream.
class memory_resource {
public:
    /// With a stream of its own, on the current device.
    explicit memory_resource(call_site site = {})
        : home_(std::make_shared<stream>(stream_options{.non_blocking = true}, site)) {}
    explicit memory_resource(const stream& s, call_site site = {})
        : home_(std::make_shared<stream>(detail::stand_in_for(s, site))) {}
    // A move is a copy, so that none is ever without a pool.
    memory_resource(const memory_resource&) = default;
    memory_resource& operator=(const memory_resource&) = default;
    ~memory_resource() = default;

    [[nodiscard]] void* allocate(::cuda::stream_ref s, std::size_t bytes,
                                 std::size_t alignment = default_alignment) const {
        return detail::allocate_for(s.get(), bytes, alignment, *home_);
    }
    void deallocate(::cuda::stream_ref s, void* data, std::size_t /*bytes*/,
                    std::size_t /*alignment*/ = default_alignment) const noexcept {
        detail::deallocate_after(s.get(), data);
    }

    /// As a span with no stream: ready on return, and freed after a wait for the device.
    [[nodiscard]] void* allocate_sync(std::size_t bytes,
                                      std::size_t alignment = default_alignment) const {
        return detail::allocate_for({}, bytes, alignment, *home_);
    }
    void deallocate_sync(void* data, std::size_t /*bytes*/,
                         std::size_t /*alignment*/ = default_alignment) const noexcept {
        detail::deallocate_after({}, data);
    }

#if CCCL_VERSION < 3001000 // the same four, as they were called then
    void* allocate_async(std::size_t bytes, std::size_t alignment, ::cuda::stream_ref s) const {
        return allocate(s, bytes, alignment);
    }
    void deallocate_async(void* data, std::size_t bytes, std::size_t /*alignment*/,
                          ::cuda::stream_ref s) const noexcept {
        deallocate(s, data, bytes);
    }
    void* allocate(std::size_t bytes, std::size_t alignment = default_alignment) const {
        return allocate_sync(bytes, alignment);
    }
    void deallocate(void* data, std::size_t bytes,
                    std::size_t /*alignment*/ = default_alignment) const noexcept {
        deallocate_sync(data, bytes);
    }
#endif

    /// Any one can free what another allocated.
    friend bool operator==(const memory_resource&, const memory_resource&) noexcept { return true; }
    friend void get_property(const memory_resource&, ::cuda::mr::device_accessible) noexcept {}
#if CCCL_VERSION >= 3002000
    using default_queries = ::cuda::mr::properties_list<::cuda::mr::device_accessible>;
#endif

private:
    static constexpr std::size_t default_alignment = 256;

    std::shared_ptr<const stream> home_;
};

} // namespace ferry::inline FERRY_ABI
