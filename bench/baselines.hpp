#pragma once

// The parts of the baselines that need nvcc.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

struct copy_list {
    std::vector<void*> dsts;
    std::vector<void*> srcs;
    std::vector<std::size_t> sizes;
};

/// How CUB competes in a batch whose destination is on the device.
struct cub_options {
    bool uploads_tables; ///< At each run, as a batch that is built and run once must.
    bool packs;          ///< The sources are plain, so each run packs them into pinned memory.
};

/// Each queues the whole list on the stream: a loop, cudaMemcpyBatchAsync and perhaps
/// cub::DeviceMemcpy::Batched. A run must be complete before the next.
std::vector<std::function<cudaError_t()>>
batch_baselines(copy_list& list, std::optional<cub_options> cub, cudaStream_t s);

/// Queues a kernel that fills the GPU for about that long, with blocks of 100 us.
void launch_short_blocks(int milliseconds, cudaStream_t s);

/// A hand-written kernel that gathers `n` doubles that lie `stride` apart.
void launch_gather(double* dst, const double* src, int n, int stride, cudaStream_t s);

/// Queues a kernel that runs until `*stop` is not 0, or for a few minutes.
void launch_long_kernel(const volatile int* stop, cudaStream_t s);

/// Copies with thrust::copy between a host pointer and a device pointer.
void thrust_upload(std::byte* device, const std::byte* host, std::size_t size);
void thrust_download(std::byte* host, const std::byte* device, std::size_t size);

/// A hand-written kernel that gathers the six faces of a cube of side `n` into `packed`, or
/// scatters them back.
void launch_faces(double* cube, double* packed, int n, bool gather, cudaStream_t s);
