#include <ferry/ferry.hpp>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <memory>
#include <thread>

#include "support/faults.hpp"
#include "support/kernels.hpp"

namespace {

using namespace std::chrono_literals;
constexpr std::chrono::nanoseconds longest_hold = 60s;

struct add {
    ferry::device_view<int> values;
    int amount;
    FERRY_HOST_DEVICE void operator()(std::size_t i) const { values[i] += amount; }
};

struct assign {
    ferry::device_view<int> dst;
    ferry::device_view<const int> src;
    FERRY_HOST_DEVICE void operator()(std::size_t i) const { dst[i] = src[i]; }
};

struct number {
    ferry::device_grid_view<int, 2> grid;
    FERRY_HOST_DEVICE void operator()(std::size_t i) const {
        const auto row = grid.slice(i, ferry::all);
        for (std::size_t j = 0; j < row.extent(0); ++j) row(j) = static_cast<int>(100 * i + j);
    }
};

struct poke {
    ferry::device_view<int> values;
    std::size_t index;
    FERRY_HOST_DEVICE void operator()(std::size_t /*i*/) const { values[index] = 1; }
};

struct greet {
    FERRY_HOST_DEVICE void operator()(std::size_t /*i*/) const {
#ifndef SYCL_LANGUAGE_VERSION
        (void)printf("from a kernel");
#endif
    }
};

struct add_to {
    FERRY_HOST_DEVICE void operator()(std::size_t i, ferry::device_view<int> values,
                                      int amount) const {
        values[i] += amount;
    }
};

struct assign_to {
    FERRY_HOST_DEVICE void operator()(std::size_t i, ferry::device_view<int> dst,
                                      ferry::device_view<const int> src) const {
        dst[i] = src[i];
    }
};

struct sum_into {
    FERRY_HOST_DEVICE void operator()(std::size_t /*i*/, ferry::device_view<int> total,
                                      ferry::device_view<const int> values) const {
        total[0] = 0;
        for (const int value : values) total[0] += value;
    }
};

#ifdef __CUDACC__
__global__ void nothing() {}

template <class Function, class... Values> void load() {
    cudaFuncAttributes unused{};
    cudaFuncGetAttributes(&unused, ferry::detail::run_each_index<Function, Values...>);
}

__global__ void spin(const volatile int* flag, long long nanoseconds) {
    for (const long long start = clock64(); *flag == 0 && clock64() - start < 2 * nanoseconds;) {
    }
}

/// A flag that a kernel can watch. It is never freed, since freeing would wait for the device.
int* mapped_flag() {
    constexpr int count = 4096;
    static int* const flags = [] {
        // A kernel's first launch waits for the device, so it must not come during a hold.
        ferry::load_kernels();
        load<add>();
        load<assign>();
        load<number>();
        load<add_to, ferry::device_view<int>, int>();
        load<add_to, ferry::pinned_view<int>, int>();
        load<add_to, ferry::managed_view<int>, int>();
        load<assign_to, ferry::device_view<int>, ferry::device_view<const int>>();
        void* memory = nullptr;
        cudaHostAlloc(&memory, count * sizeof(int), cudaHostAllocPortable);
        return static_cast<int*>(memory);
    }();
    static std::atomic<int> next = 0;
    int* const flag = flags + next++ % count;
    *flag = 0;
    return flag;
}
#endif

} // namespace

void launch_add(ferry::device_view<int> values, int amount, const ferry::stream& s) {
    ferry::for_each_index(s, values.size(), add{values, amount});
}

void launch_copy(ferry::device_view<int> dst, ferry::device_view<const int> src,
                 const ferry::stream& s) {
    ferry::for_each_index(s, dst.size(), assign{dst, src});
}

void launch_number(ferry::device_grid_view<int, 2> grid, const ferry::stream& s) {
    ferry::for_each_index(s, grid.extent(0), number{grid});
}

void launch_poke(ferry::device_view<int> values, std::size_t index, const ferry::stream& s) {
    ferry::for_each_index(s, 1, poke{values, index});
}

void launch_greeting(const ferry::stream& s) { ferry::for_each_index(s, 1, greet{}); }

template <class Range>
void add_tracked(Range& values, int amount, ferry::stream_ref s, ferry::call_site site) {
    ferry::for_each_index(s, {values.size(), site}, add_to{}, values, amount);
}
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define INSTANTIATE(...)                                                                           \
    template void add_tracked(__VA_ARGS__&, int, ferry::stream_ref, ferry::call_site)
INSTANTIATE(ferry::device_span<int>);
INSTANTIATE(ferry::pinned_span<int>);
INSTANTIATE(ferry::managed_span<int>);
INSTANTIATE(ferry::device_span<int, ferry::growable_allocator<int>>);
INSTANTIATE(ferry::mirror<int, ferry::zero_copy>);
INSTANTIATE(const ferry::device_view<int>);
INSTANTIATE(const ferry::waiting_view<ferry::pinned_view<int>>);

void copy_tracked(ferry::device_view<int> dst, ferry::device_view<const int> src,
                  ferry::stream_ref s, ferry::call_site site) {
    ferry::for_each_index(s, {dst.size(), site}, assign_to{}, dst, src);
}

void sum_tracked(ferry::device_view<int> total, ferry::device_view<const int> values,
                 ferry::stream_ref s) {
    ferry::for_each_index(s, 1, sum_into{}, total, values);
}

void mark_ends(ferry::device_view<int> seen, std::size_t n, ferry::stream_ref s) {
    const auto mark = [n] FERRY_HOST_DEVICE(std::size_t i, ferry::device_view<int> out) {
        if (i == 0) ++out[0];
        if (i == n - 1) ++out[1];
    };
    ferry::for_each_index(s, n, mark, seen);
}

#ifdef __CUDACC__
void launch_poll(const int* flag, ferry::native_stream s) {
    spin<<<1, 1, 0, s>>>(flag, longest_hold.count() / 6);
}
void launch_nothing(ferry::native_stream s) { nothing<<<1, 1, 0, s>>>(); }

static __global__ void short_block(const volatile int* flag) {
    constexpr long long cycles = 150'000;
    if (__syncthreads_or(threadIdx.x == 0 && *flag != 0) != 0) return;
    for (const long long start = clock64(); clock64() - start < cycles;) {
    }
}
#endif

void launch_short_blocks([[maybe_unused]] const int* flag,
                         [[maybe_unused]] ferry::native_stream s) {
#ifdef __CUDACC__
    short_block<<<4'000'000, 1024, 0, s>>>(flag);
#endif
}

void prefer_blocking_waits() {
#ifdef __CUDACC__
    cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync);
#endif
}

std::size_t free_device_memory() {
    std::size_t available = 0;
#ifdef __CUDACC__
    std::size_t total = 0;
    if (ferry::backend_name() == "cuda") cudaMemGetInfo(&available, &total);
#endif
    return available;
}

bool raw_allocation_fits(std::size_t bytes) {
#ifdef __CUDACC__
    void* memory = nullptr;
    if (ferry::backend_name() == "cuda")
        return cudaMalloc(&memory, bytes) == cudaSuccess && cudaFree(memory) == cudaSuccess;
#endif
    return faults::backend_can_allocate(bytes);
}

ferry::device_span<int> make_in_included_file(int n, int value) { return {n, value}; }

struct hold::state {
    int own = 0;
    int* flag = &own;
    std::thread timer;

    [[nodiscard]] std::atomic_ref<int> released() const { return std::atomic_ref(*flag); }
};

hold::hold(const ferry::stream& s) : state_(std::make_shared<state>()) {
#ifdef __CUDACC__
    if (ferry::backend_name() != "cpu") {
        state_->flag = mapped_flag();
        spin<<<1, 1, 0, s>>>(state_->flag, longest_hold.count());
        return;
    }
#endif
    faults::enqueue_unseen(&s, [mine = state_] {
        const auto give_up = std::chrono::steady_clock::now() + longest_hold;
        while (mine->released() == 0 && std::chrono::steady_clock::now() < give_up) {
            std::this_thread::sleep_for(100us);
        }
    });
}

hold::~hold() {
    if (state_->timer.joinable()) state_->timer.join();
    release();
}

void hold::release() { state_->released() = 1; }

void hold::release_soon() {
    state_->timer = std::thread([this] {
        std::this_thread::sleep_for(100ms);
        release();
    });
}

bool hold::released() const { return state_->released() != 0; }
