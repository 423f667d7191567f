#pragma once

#include "runtime/context.hpp"

#include <chrono>
#include <functional>

namespace ferry::inline FERRY_ABI::detail {

/// The thread pool that helps with copies on the host. Its threads start on first need.
class copy_pool {
public:
    /// Runs `lead` on the calling thread, and `help` on up to `threads - 1` helpers that happen to
    /// be free. The caller never waits for a helper to come, so `lead` must be able to finish
    /// alone. Returns when all who joined are done. `help` must not throw.
    void run(unsigned threads, const std::function<void()>& help,
             const std::function<void()>& lead);

    /// Whether the last caller asked so long ago that helpers woken for it would be asleep again.
    [[nodiscard]] bool follows_pause() noexcept;

    /// Lets the helpers end.
    void shutdown() noexcept;

private:
    using clock = std::chrono::steady_clock;
    struct task;

    void spawn(unsigned wanted);
    task* take_slot();
    void serve();

    std::mutex mutex_;
    std::vector<task*> open_;
    std::atomic<unsigned> free_slots_ = 0;
    unsigned helpers_ = 0;
    std::atomic<bool> stopping_ = false;
    std::atomic<clock::time_point> last_asked_{clock::time_point()};
};

/// How many threads to plan for, the caller included, if the copy could use `wanted`.
unsigned threads_for(std::size_t wanted);

/// Calls `body(i)`, which must not throw, for each i below `total`, on up to `threads` threads.
template <class Body> void parallel_for(std::size_t total, unsigned threads, const Body& body) {
    if (threads <= 1) {
        for (std::size_t i = 0; i < total; ++i) body(i);
        return;
    }
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
        for (std::size_t i = next++; i < total; i = next++) body(i);
    };
    ctx().copy_threads->run(threads, std::cref(work), std::cref(work));
}

} // namespace ferry::inline FERRY_ABI::detail
