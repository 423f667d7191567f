#pragma once

// The last include of a benchmark file, since GCC wants every #include before any import.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

inline constexpr std::size_t KiB = 1024;
inline constexpr std::size_t MiB = 1024 * KiB;
inline constexpr std::size_t GiB = 1024 * MiB;

using action = std::function<void()>;
using bytes = std::vector<std::byte>;

/// Median seconds for one run of each side.
struct timing {
    double ferry;
    double baseline;
};

/// Warms both sides up, then times them in alternating rounds for about `seconds`.
/// `between` runs untimed after each run of either.
timing compare(const action& ferry, const action& baseline, double seconds = 0.4,
               const action& between = [] {});

/// Takes results for the table or the JSON list. A ratio above 1 means that ferry is faster.
class results {
public:
    explicit results(bool as_json) : as_json_(as_json) {}

    void begin_row(std::string name) { row_ = std::move(name); }
    /// As GB/s.
    void rate(const std::string& name, timing t, std::size_t moved_bytes);
    /// As the time of one of the `operations` that each run makes.
    void time(const std::string& name, timing t, std::size_t operations = 1);
    void finish() const;

private:
    void add(const std::string& name, double ferry, double baseline, const char* unit, timing t);

    bool as_json_;
    std::string row_;
    std::size_t count_ = 0;
};

/// Thrown by a row that cannot run here.
struct skipped : std::runtime_error {
    using std::runtime_error::runtime_error;
};

void cuda(cudaError_t result);
void expect(bool right, const std::string& what);
/// Never zero, so that a byte left unwritten shows.
bytes noise(std::size_t size);
std::string size_text(std::size_t size);

/// The baselines' memory.
using raw_memory = std::unique_ptr<std::byte, cudaError_t (*)(void*)>;
raw_memory raw_device(std::size_t size);
raw_memory raw_pinned(std::size_t size);

/// Queues `work` so many times, then waits for the stream.
action queued(std::size_t times, cudaStream_t s, action work);

// The rows.
void upload(results& out);
void download(results& out);
void to_host(results& out);
void host_copy(results& out);
void pinned(results& out);
void device(results& out);
void small(results& out);
void fill(results& out);
void alloc(results& out);
void alloc_trace(results& out);
void alloc_threads(results& out);
void alloc_pinned(results& out);
void pin_cold(results& out);
void grow(results& out);
void face(results& out);
void column(results& out);
void wide_rows(results& out);
void transpose(results& out);
void batch(results& out);
void compile(results& out);

struct random_options {
    unsigned seed = 0;
    unsigned threads = 1; ///< That run each job at once, each on its own stream and memory.
    bool busy = false;    ///< Whether a kernel runs on another stream throughout.
};
void random_jobs(results& out, const random_options& options);

import ferry;

using device_bytes = ferry::device_span<std::byte>;
using pinned_bytes = ferry::pinned_span<std::byte>;

/// Stops the benchmark unless the two hold the same bytes.
template <class A, class B> void expect_equal(const A& a, const B& b, const std::string& what) {
    const auto x = ferry::to_host(a);
    const auto y = ferry::to_host(b);
    expect(x.size_bytes() == y.size_bytes() && std::memcmp(x.data(), y.data(), x.size_bytes()) == 0, what);
}
