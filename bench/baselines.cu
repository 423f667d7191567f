#include "baselines.hpp"

#include <cub/device/device_memcpy.cuh>
#include <thrust/copy.h>
#include <thrust/device_ptr.h>

#include <memory>

namespace {

template <class T> std::shared_ptr<T> on_gpu(const T* values, std::size_t n) {
    T* memory = nullptr;
    cudaMalloc(&memory, n * sizeof(T));
    if (values != nullptr)
        cudaMemcpy(static_cast<void*>(memory), static_cast<const void*>(values), n * sizeof(T),
                   cudaMemcpyHostToDevice);
    return {memory, cudaFree};
}

cudaError_t by_loop(const copy_list& list, cudaStream_t s) {
    cudaError_t result = cudaSuccess;
    for (std::size_t i = 0; i < list.sizes.size() && result == cudaSuccess; ++i) {
        result = cudaMemcpyAsync(list.dsts[i], list.srcs[i], list.sizes[i], cudaMemcpyDefault, s);
    }
    return result;
}

std::function<cudaError_t()> by_cub(const copy_list& list, cudaStream_t s) {
    const auto n = static_cast<unsigned>(list.sizes.size());
    const auto run = [n, s, dsts = on_gpu(list.dsts.data(), n), srcs = on_gpu(list.srcs.data(), n),
                      sizes = on_gpu(list.sizes.data(), n)](void* space, std::size_t& bytes) {
        return cub::DeviceMemcpy::Batched(space, bytes, srcs.get(), dsts.get(), sizes.get(), n, s);
    };
    std::size_t bytes = 0;
    run(nullptr, bytes);
    return [run, bytes, space = on_gpu<char>(nullptr, bytes)]() mutable {
        return run(space.get(), bytes);
    };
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

void launch_long_kernel(const volatile int* stop, cudaStream_t s) {
    long_kernel<<<1, 1, 0, s>>>(stop);
}

std::vector<std::function<cudaError_t()>> batch_baselines(copy_list& list, bool on_device,
                                                          cudaStream_t s) {
    std::vector<std::function<cudaError_t()>> all{[&list, s] { return by_loop(list, s); },
                                                  [&list, s] { return by_driver_batch(list, s); }};
    if (on_device) all.push_back(by_cub(list, s));
    return all;
}
