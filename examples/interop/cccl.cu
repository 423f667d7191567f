// Thrust, CUB and libcu++ on ferry's memory, and ferry on theirs.

#include "check.hpp"

#include <cub/device/device_reduce.cuh>
#include <cub/util_allocator.cuh>
#include <cuda/std/mdspan>
#include <cuda/std/span>
#include <cuda/stream_ref>
#include <thrust/device_vector.h>
#include <thrust/transform.h>

#include <vector>

namespace {

using matrix = cuda::std::mdspan<int, cuda::std::dextents<int, 2>, cuda::std::layout_stride>;

__global__ void first_column(cuda::std::span<int> out, matrix in) {
    out[threadIdx.x] = in(threadIdx.x, 0);
}

/// A memory resource in RMM's style, over CUB's caching allocator.
class resource {
public:
    void* allocate(std::size_t bytes, cuda::stream_ref s) {
        void* memory = nullptr;
        if (cache_.DeviceAllocate(&memory, bytes, s.get()) != cudaSuccess) throw std::bad_alloc();
        return memory;
    }
    void deallocate(void* memory, std::size_t, cuda::stream_ref) { cache_.DeviceFree(memory); }
    std::size_t live_bytes() { return cache_.cached_bytes[0].live; }

private:
    cub::CachingDeviceAllocator cache_;
};

/// Lets ferry's owners draw on any such resource.
template <class T, class Resource> struct resource_allocator {
    using value_type = T;
    static constexpr ferry::space memory_space = ferry::space::device;

    T* allocate(std::size_t n, cudaStream_t s) {
        return static_cast<T*>(from->allocate(n * sizeof(T), s));
    }
    void deallocate(T* p, std::size_t n, cudaStream_t s) { from->deallocate(p, n * sizeof(T), s); }

    // With no stream, memory must be ready on return, and safe to free under any work.
    T* allocate(std::size_t n) {
        T* const p = allocate(n, cudaStreamLegacy);
        cudaStreamSynchronize(cudaStreamLegacy);
        return p;
    }
    void deallocate(T* p, std::size_t n) {
        cudaDeviceSynchronize();
        deallocate(p, n, cudaStreamLegacy);
    }

    Resource* from;
};

} // namespace

int main() {
    require_gpu();
    const ferry::stream s;

    auto d = ferry::to_device({1, 2, 3, 4}, s);
    const auto view = d.on(s);
    thrust::transform(thrust::cuda::par.on(s), view.data(), view.data() + view.size(), view.data(),
                      cuda::std::negate{});
    check(d.read(3, s) == -4, "Thrust transforms a device_span");

    ferry::device_span<int> sum(1, s);
    std::size_t bytes = 0;
    cub::DeviceReduce::Sum(nullptr, bytes, d.data(), sum.data(), d.size(), s);
    ferry::device_span<std::byte> workspace(bytes, ferry::no_init, s);
    cub::DeviceReduce::Sum(workspace.on(s).data(), bytes, d.read_on(s).data(), sum.on(s).data(),
                           d.size(), s);
    check(sum.read(0, s) == -10, "CUB reduces it, in a pooled workspace");

    thrust::device_vector<int> theirs(4);
    const cuda::stream_ref ref(s.native());
    ferry::copy(ferry::as_device(theirs), d, ref);
    s.synchronize();
    check(theirs[1] == -2, "ferry copies into a thrust::device_vector, on a cuda::stream_ref");

    ferry::device_grid<int, 2> grid({4, 3}, ferry::padded, s);
    ferry::copy(grid.slice(ferry::all, 0), std::vector{5, 6, 7, 8}, s);
    const cuda::std::span<int> out(d.on(s).data(), d.size());
    first_column<<<1, 4, 0, s>>>(out, grid.on(s));
    check(ferry::to_host(ferry::as_device(out), s)[2] == 7,
          "a kernel takes them as a cuda::std::span and mdspan");

    resource pool;
    using pooled = ferry::device_span<int, resource_allocator<int, resource>>;
    pooled x(1000, 3, s, {&pool});
    x.resize(2000, 4, s);
    check(x.read(999, s) + x.read(1000, s) == 7 && pool.live_bytes() > 0,
          "an owner draws on a memory resource");
    x.reset();
    check(pool.live_bytes() == 0, "and gives the memory back");
}
