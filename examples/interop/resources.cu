// ferry's pool under CCCL's containers, and a span on one of CCCL's resources.

#include <ferry/memory_resource.hpp>

#include "check.hpp"

#if CCCL_VERSION >= 3002000
#include <cuda/buffer>
#include <cuda/memory_pool>
#endif

namespace {

std::size_t in_use() { return ferry::stats(ferry::space::device).in_use; }

#if CCCL_VERSION >= 3002000
static_assert(cuda::mr::resource_with<ferry::memory_resource, cuda::mr::device_accessible>);
static_assert(!ferry::memory<cuda::buffer<int, cuda::mr::device_accessible>>);

/// Lets ferry's owners draw on any resource of CCCL or RMM.
template <class T, class Resource> struct resource_allocator {
    using value_type = T;
    static constexpr ferry::space memory_space = ferry::space::device;

    T* allocate(std::size_t n, cuda::stream_ref s) {
        return static_cast<T*>(from.allocate(s, n * sizeof(T), alignof(T)));
    }
    void deallocate(T* p, std::size_t n, cuda::stream_ref s) {
        from.deallocate(s, p, n * sizeof(T), alignof(T));
    }

    // With no stream, memory must be ready on return, and safe to free under any work.
    T* allocate(std::size_t n) {
        return static_cast<T*>(from.allocate_sync(n * sizeof(T), alignof(T)));
    }
    void deallocate(T* p, std::size_t n) {
        cudaDeviceSynchronize();
        from.deallocate_sync(p, n * sizeof(T), alignof(T));
    }

    Resource from;
};

void with_containers(const ferry::stream& s) {
    {
        auto buffer = cuda::make_buffer<int>(s, ferry::memory_resource(s), 1000, 7);
        check(in_use() == 4000, "a cuda::buffer draws on ferry's pool");
        check(ferry::as_device(buffer).read(999, s) == 7, "and ferry reads it through as_device");
    }
    check(in_use() == 0, "and gives the memory back");

    cuda::device_memory_pool pool(cuda::device_ref(0));
    using from_pool = resource_allocator<int, cuda::device_memory_pool_ref>;
    ferry::device_span<int, from_pool> x(1000, 3, s, from_pool{pool.as_ref()});
    x.resize(2000, 4, s);
    check(x.read(999, s) + x.read(1000, s) == 7 && in_use() == 0, "a span draws on CCCL's pool");
}
#else
static_assert(cuda::mr::async_resource_with<ferry::memory_resource, cuda::mr::device_accessible>);

void with_containers(const ferry::stream& s) {
    ferry::memory_resource pool(s);
    cuda::mr::async_resource_ref<cuda::mr::device_accessible> erased(pool);
    void* const memory = erased.allocate_async(4000, 256, s);
    check(in_use() == 4000, "CCCL's reference to a resource reaches ferry's pool");
    erased.deallocate_async(memory, 4000, 256, s);
}
#endif

__global__ void write_late(int* out) {
    for (const long long start = clock64(); clock64() - start < 100'000'000;) {
    }
    *out = 1;
}

/// The resource may be given any stream, as RMM's current resource is.
void with_other_streams(const ferry::stream& s) {
    const ferry::memory_resource pool(s);
    const ferry::stream other({.non_blocking = true});
    ferry::load_kernels();
    auto* const first = static_cast<int*>(pool.allocate(other, 4, 4096));
    check(reinterpret_cast<std::uintptr_t>(first) % 4096 == 0, "it is aligned as asked");
    write_late<<<1, 1, 0, other>>>(first);
    pool.deallocate(other, first, 4, 4096);
    const ferry::device_span<int> next(1025, 5, s);
    other.synchronize();
    check(ferry::to_vector(next) == std::vector(1025, 5),
          "a block is not reused under another stream's work");

    auto* const second = static_cast<int*>(pool.allocate(other, 4));
    write_late<<<1, 1, 0, other>>>(second);
    pool.deallocate_sync(second, 4);
    check(other.done(), "deallocate_sync waits for the device");

    auto* const third = static_cast<int*>(pool.allocate(s, 4));
    const ferry::graph g = s.capture([&] {
        write_late<<<1, 1, 0, s>>>(third);
        pool.deallocate(s, third, 4);
    });
    {
        const ferry::device_span<int> later(1, 5, s);
        g.launch(s);
        check(later.read(0, s) == 5 && later.data() != third,
              "a graph keeps what its capture freed");
    }

    const ferry::memory_resource own;
    own.deallocate(cuda::stream_ref(cudaStreamLegacy),
                   own.allocate(cuda::stream_ref(cudaStreamLegacy), 100), 100);
    own.deallocate_sync(own.allocate_sync(100), 100);
    check(in_use() == next.size_bytes(), "a resource with no stream of yours works too");
}

} // namespace

int main() {
    require_gpu();
    const ferry::stream s({.non_blocking = true});
    with_containers(s);
    with_other_streams(s);
}
