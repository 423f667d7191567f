#include <chrono>

#include <sched.h>

#include "conditions.hpp"

void evict(const void* start, std::size_t size) {
    const auto* const first = static_cast<const char*>(start);
    for (std::size_t i = 0; i < std::min(size, 128 * MiB); i += 64) {
#ifdef __x86_64__
        asm volatile("clflushopt (%0)" : : "r"(first + i) : "memory");
#else
        asm volatile("dc civac, %0" : : "r"(first + i) : "memory");
#endif
    }
}

void other_work() {
    using clock = std::chrono::steady_clock;
    for (const auto end = clock::now() + std::chrono::milliseconds(2); clock::now() < end;) {
    }
}

std::vector<std::jthread> busy_threads(unsigned spared) {
    cpu_set_t cores;
    expect(sched_getaffinity(0, sizeof cores, &cores) == 0, "the number of cores");
    std::vector<std::jthread> threads(static_cast<unsigned>(CPU_COUNT(&cores)) - spared);
    for (std::jthread& one : threads) {
        one = std::jthread([](const std::stop_token& stop) {
            while (!stop.stop_requested()) {
            }
        });
    }
    return threads;
}

std::jthread busy_device(int kernel_ms, bool blocking) {
    ferry::stream own({.non_blocking = !blocking});
    launch_short_blocks(kernel_ms, own);
    return std::jthread([kernel_ms, s = std::move(own)](const std::stop_token& stop) {
        while (!stop.stop_requested()) { // one kernel always waits behind the one that runs
            const ferry::event earlier = s.record();
            launch_short_blocks(kernel_ms, s);
            while (!earlier.done()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        s.synchronize();
    });
}
