#pragma once

#include "streams/host_functions.hpp"

#include <condition_variable>
#include <deque>
#include <functional>

namespace ferry::inline FERRY_ABI::detail {

/// Frees that a destructor must not do itself, because they block or it runs in a host function.
/// Each stream's run in their order on a thread of their own, so none waits behind another
/// stream's.
class deferred_free_queues {
public:
    /// With `needs_user`, the task uses something of the user's, such as an allocator or a borrowed
    /// stream. If no thread can start, the task is left for the next `add` or wait.
    void add(stream_id stream, std::function<void()> task, bool needs_user = false);
    /// For a free that may wait for other streams. `wait_for_user` never comes after it.
    void add_blocking(stream_id stream, std::function<void()> task) {
        add(~stream, std::move(task));
    }

    /// Blocks until the stream's tasks so far need nothing more of the user's.
    void wait_for_user(stream_id stream);
    /// Blocks until every task so far is done.
    void wait_for_all();
    [[nodiscard]] bool all_done();

    /// For a task that has time to wait. False, at once, while `wait_for_all` is waiting.
    [[nodiscard]] bool pause(std::chrono::milliseconds time);

    /// Whether this thread is running a task. A stream's own thread may begin a capture at any
    /// moment, so a task leaves the streams alone wherever it can.
    [[nodiscard]] static bool in_task() noexcept { return in_task_; }

private:
    static constinit thread_local bool in_task_;
    struct queue {
        std::deque<std::pair<std::uint64_t, std::function<void()>>> tasks; ///< Until they are done.
        std::uint64_t last_for_user = 0;
        bool running = false;
        std::condition_variable added;
    };
    using lock = std::unique_lock<std::mutex>;

    void wait(lock& held, stream_id stream, std::uint64_t through);
    void serve(lock& held, stream_id stream, std::chrono::milliseconds linger);

    std::mutex mutex_;
    std::condition_variable progress_;
    std::size_t waiting_for_all_ = 0;
    std::map<stream_id, queue> queues_;
    std::atomic<std::uint64_t> added_ = 0;
};

/// Runs clean-up that needs the driver wherever a destructor finds itself: now as a rule, later
/// from a host function, and never where the process's locks or driver cannot be trusted.
template <class Task> void clean_up(const Task& task, bool needs_user = false) noexcept {
    if (ctx().forked || call::interrupted()) return;
    ignore_errors([&] {
        const host_function_scope* const inside = host_function_scope::current();
        inside != nullptr ? ctx().deferred_frees->add(inside->stream, task, needs_user) : task();
    });
}

} // namespace ferry::inline FERRY_ABI::detail
