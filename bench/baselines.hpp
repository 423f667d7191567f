#pragma once

// The parts of the baselines that need nvcc.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <vector>

struct copy_list {
    std::vector<void*> dsts;
    std::vector<void*> srcs;
    std::vector<std::size_t> sizes;
};

/// Each queues the whole list on the stream: a loop, cudaMemcpyBatchAsync and, if all the memory
/// is on the device, cub::DeviceMemcpy::Batched with its tables already there.
std::vector<std::function<cudaError_t()>> batch_baselines(copy_list& list, bool on_device,
                                                          cudaStream_t s);

/// Queues a kernel that runs until `*stop` is not 0, or for a few minutes.
void launch_long_kernel(const volatile int* stop, cudaStream_t s);

/// Copies with thrust::copy between a host pointer and a device pointer.
void thrust_upload(std::byte* device, const std::byte* host, std::size_t size);
void thrust_download(std::byte* host, const std::byte* device, std::size_t size);

/// A hand-written kernel that gathers the six faces of a cube of side `n` into `packed`, or
/// scatters them back.
void launch_faces(double* cube, double* packed, int n, bool gather, cudaStream_t s);
