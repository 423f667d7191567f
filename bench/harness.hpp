#pragma once

// The last include of a benchmark file, since GCC wants every #include before any import.

#include "timing.hpp"

#include <cuda_runtime_api.h>

/// Thrown by a row that cannot run here.
struct skipped : std::runtime_error {
    using std::runtime_error::runtime_error;
};

void cuda(cudaError_t result);

/// The baselines' memory.
using raw_memory = std::unique_ptr<std::byte, cudaError_t (*)(void*)>;
raw_memory raw_device(std::size_t size);
raw_memory raw_pinned(std::size_t size);

/// A pool of the driver's at its best setting: it keeps its memory.
class driver_pool {
public:
    explicit driver_pool(cudaMemLocationType where = cudaMemLocationTypeDevice);
    driver_pool(driver_pool&&) = delete;
    ~driver_pool() { cudaMemPoolDestroy(pool_); }

    void* allocate(std::size_t size, cudaStream_t s) const;

private:
    cudaMemPool_t pool_ = nullptr;
};

/// How often ferry has taken memory from the driver's pools, or given it back.
std::size_t pool_calls();

/// Queues `work` so many times, then waits for the stream.
action queued(std::size_t times, cudaStream_t s, action work);

/// Runs each action so many times, all at once: the first on this thread, the rest on new ones.
action together(std::vector<action> each, std::size_t times);

/// A new folder under TMPDIR, which goes with all that is in it.
class scratch_folder {
public:
    scratch_folder();
    scratch_folder(scratch_folder&&) = delete;
    ~scratch_folder();
    [[nodiscard]] const std::string& path() const { return path_; }

private:
    std::string path_;
};

/// With --pytorch, adds ferry's seconds beside those of one of the jobs in pytorch/peers.py.
void beside_peer(results& out, const std::string& name, const std::string& job, double ours,
                 std::size_t size);

// The rows.
void upload(results& out);
void download(results& out);
void cold(results& out);
void cpu(results& out);
void busy_host(results& out);
void busy_gpu(results& out);
void to_host(results& out);
void host_copy(results& out);
void pinned(results& out);
void device(results& out);
void small(results& out);
void fill(results& out);
void alloc(results& out);
void alloc_small(results& out);
void alloc_tensors(results& out);
void alloc_large(results& out);
void alloc_replay(results& out);
void alloc_handoff(results& out);
void footprint(results& out);
void alloc_threads(results& out);
void alloc_pinned(results& out);
void pin_cold(results& out);
void grow(results& out);
void face(results& out);
void column(results& out);
void wide_rows(results& out);
void transpose(results& out);
void batch(results& out);
void file(results& out);
void transform(results& out);
void gather(results& out);
void jagged(results& out);
void thrust_calls(results& out);
void launch(results& out);
void indexing(results& out);
void kernel(results& out);
void job_md(results& out);
void job_halo(results& out);
void job_streaming(results& out);
void compile(results& out);

/// For the rows that replay a trace of allocations.
struct trace_options {
    unsigned seed = 0;
    std::string pytorch; ///< The folder that pytorch/prepare.py filled, if any.
};
inline trace_options traces;

struct random_options {
    unsigned seed = 0;
    unsigned threads = 1; ///< That run each job at once, each on its own stream and memory.
    bool busy = false; ///< Whether one thread of a kernel runs throughout, and not for some jobs a
                       ///< full GPU.
};
void random_jobs(results& out, const random_options& options);

import ferry;

using device_bytes = ferry::device_span<std::byte>;
using pinned_bytes = ferry::pinned_span<std::byte>;

/// Stops the benchmark unless the two hold the same bytes.
template <class A, class B> void expect_equal(const A& a, const B& b, const std::string& what) {
    const auto x = ferry::to_host(a);
    const auto y = ferry::to_host(b);
    expect(x.size_bytes() == y.size_bytes() && std::memcmp(x.data(), y.data(), x.size_bytes()) == 0,
           what);
}
