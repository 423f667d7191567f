#include "baselines.hpp"

#include <cub/device/device_memcpy.cuh>
#include <thrust/copy.h>
#include <thrust/device_ptr.h>

#include <algorithm>
#include <cstring>
#include <memory>

namespace {

std::shared_ptr<char> on_gpu(std::size_t bytes) {
    char* memory = nullptr;
    cudaMalloc(&memory, bytes);
    return {memory, cudaFree};
}

std::shared_ptr<char> pinned(std::size_t bytes) {
    char* memory = nullptr;
    cudaMallocHost(&memory, bytes);
    return {memory, cudaFreeHost};
}

cudaError_t by_loop(const copy_list& list, cudaStream_t s) {
    cudaError_t result = cudaSuccess;
    for (std::size_t i = 0; i < list.sizes.size() && result == cudaSuccess; ++i) {
        result = cudaMemcpyAsync(list.dsts[i], list.srcs[i], list.sizes[i], cudaMemcpyDefault, s);
    }
    return result;
}

/// The tables and any packed sources cross the bus as one copy.
class by_cub {
public:
    by_cub(const copy_list& list, cub_options options, cudaStream_t s)
        : list_(list), options_(options), n_(list.sizes.size()), s_(s) {
        for (const std::size_t size : list.sizes) packed_bytes_ += options.packs ? padded(size) : 0;
        host_ = pinned(packed_bytes_ + table_bytes());
        device_ = on_gpu(packed_bytes_ + table_bytes());
        scatter(nullptr);
        space_ = on_gpu(space_bytes_);
        upload(true);
        cudaStreamSynchronize(s);
    }

    cudaError_t operator()() {
        if (options_.packs || options_.uploads_tables) upload(options_.uploads_tables);
        return scatter(space_.get());
    }

private:
    static std::size_t padded(std::size_t size) { return (size + 15) / 16 * 16; }
    std::size_t table_bytes() const { return 3 * n_ * sizeof(void*); }
    void** table_in(const std::shared_ptr<char>& memory, std::size_t which) const {
        return reinterpret_cast<void**>(memory.get() + packed_bytes_) + which * n_;
    }

    void upload(bool with_tables) {
        if (with_tables) {
            std::copy_n(list_.dsts.data(), n_, table_in(host_, 0));
            std::copy_n(list_.srcs.data(), n_, table_in(host_, 1));
            std::copy_n(list_.sizes.data(), n_, reinterpret_cast<std::size_t*>(table_in(host_, 2)));
        }
        for (std::size_t i = 0, at = 0; i < n_ && options_.packs; at += padded(list_.sizes[i++])) {
            std::memcpy(host_.get() + at, list_.srcs[i], list_.sizes[i]);
            if (with_tables) table_in(host_, 1)[i] = device_.get() + at;
        }
        cudaMemcpyAsync(device_.get(), host_.get(),
                        packed_bytes_ + (with_tables ? table_bytes() : 0), cudaMemcpyDefault, s_);
    }

    cudaError_t scatter(void* space) {
        return cub::DeviceMemcpy::Batched(
            space, space_bytes_, table_in(device_, 1), table_in(device_, 0),
            reinterpret_cast<std::size_t*>(table_in(device_, 2)), static_cast<unsigned>(n_), s_);
    }

    const copy_list& list_;
    cub_options options_;
    std::size_t n_;
    cudaStream_t s_;
    std::size_t packed_bytes_ = 0;
    std::size_t space_bytes_ = 0;
    std::shared_ptr<char> host_, device_, space_;
};

constexpr int block_threads = 256;

__global__ void short_block() {
    const auto nanoseconds = [] {
        unsigned long long now = 0;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        return now;
    };
    for (const auto end = nanoseconds() + 100'000; nanoseconds() < end;) {
    }
}

__global__ void gather(double* dst, const double* src, int n, int stride) {
    const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    if (i < n) dst[i] = src[static_cast<std::size_t>(i) * stride];
}

__global__ void long_kernel(const volatile int* stop) {
    constexpr long long most_cycles = 300'000'000'000;
    for (const long long start = clock64(); *stop == 0 && clock64() - start < most_cycles;) {
        __nanosleep(1'000'000); // keeps its polling off the bus
    }
}

__global__ void move_faces(double* cube, double* packed, int n, bool gather) {
    const int inner = n - 2;
    const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    if (i >= inner * inner) return;
    const int face = static_cast<int>(blockIdx.y);
    const int depth = gather ? 1 : 0;
    const int fixed = face % 2 == 0 ? depth : n - 1 - depth;
    const int a = 1 + i / inner;
    const int b = 1 + i % inner;
    double& cell = cube[face < 2   ? (fixed * n + a) * n + b
                        : face < 4 ? (a * n + fixed) * n + b
                                   : (a * n + b) * n + fixed];
    double& slot = packed[face * inner * inner + i];
    (gather ? slot : cell) = gather ? cell : slot;
}

} // namespace

static cudaError_t by_driver_batch(copy_list& list, cudaStream_t s) {
    cudaMemcpyAttributes attributes{};
    attributes.srcAccessOrder = cudaMemcpySrcAccessOrderAny;
    std::size_t first = 0;
#if CUDART_VERSION >= 13000
    return cudaMemcpyBatchAsync(list.dsts.data(), list.srcs.data(), list.sizes.data(),
                                list.sizes.size(), &attributes, &first, 1, s);
#else
    std::size_t failed = 0;
    return cudaMemcpyBatchAsync(list.dsts.data(), list.srcs.data(), list.sizes.data(),
                                list.sizes.size(), &attributes, &first, 1, &failed, s);
#endif
}

void thrust_upload(std::byte* device, const std::byte* host, std::size_t size) {
    thrust::copy_n(host, size, thrust::device_pointer_cast(device));
}

void thrust_download(std::byte* host, const std::byte* device, std::size_t size) {
    thrust::copy_n(thrust::device_pointer_cast(device), size, host);
}

void launch_faces(double* cube, double* packed, int n, bool gather, cudaStream_t s) {
    move_faces<<<dim3((n * n + 255) / 256, 6), 256, 0, s>>>(cube, packed, n, gather);
}

void launch_short_blocks(int milliseconds, cudaStream_t s) {
    int processors = 0;
    int threads = 0;
    cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
    cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerMultiProcessor, 0);
    const int at_once = processors * (threads / block_threads);
    short_block<<<at_once * milliseconds * 10, block_threads, 0, s>>>();
}

void launch_gather(double* dst, const double* src, int n, int stride, cudaStream_t s) {
    gather<<<(n + block_threads - 1) / block_threads, block_threads, 0, s>>>(dst, src, n, stride);
}

void launch_long_kernel(const volatile int* stop, cudaStream_t s) {
    long_kernel<<<1, 1, 0, s>>>(stop);
}

std::vector<std::function<cudaError_t()>>
batch_baselines(copy_list& list, std::optional<cub_options> cub, cudaStream_t s) {
    std::vector<std::function<cudaError_t()>> all{[&list, s] { return by_loop(list, s); },
                                                  [&list, s] { return by_driver_batch(list, s); }};
    if (cub) all.emplace_back(by_cub(list, *cub, s));
    return all;
}
