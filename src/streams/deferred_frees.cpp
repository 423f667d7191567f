#include "streams/deferred_frees.hpp"

#include "base/thread_group.hpp"

namespace ferry::inline FERRY_ABI::detail {

constinit thread_local bool deferred_free_queues::in_task_ = false;

void deferred_free_queues::add(stream_id stream, std::function<void()> task, bool needs_user) {
    const lock held(mutex_);
    queue& mine = queues_[stream];
    mine.tasks.emplace_back(++added_, std::move(task));
    if (needs_user) mine.last_for_user = added_;
    mine.added.notify_one();
    if (mine.running) return;
    mine.running = succeeds([&] {
        ctx().threads->spawn("ferry-free", [this, stream] {
            lock own(mutex_);
            serve(own, stream, threshold::thread_linger);
        });
    });
}

void deferred_free_queues::wait_for_user(stream_id stream) {
    if (added_ == 0) return;
    lock held(mutex_);
    const auto found = queues_.find(stream);
    if (found != queues_.end()) wait(held, stream, found->second.last_for_user);
}

void deferred_free_queues::wait_for_all() {
    lock held(mutex_);
    ++waiting_for_all_;
    progress_.notify_all();
    // A task may add others, as when it drops a pooled span past the idle limit.
    for (int round = 0; round < 2; ++round) {
        const std::uint64_t through = added_;
        for (auto next = queues_.begin(); next != queues_.end();) {
            const stream_id stream = next->first;
            wait(held, stream, through);
            next = queues_.upper_bound(stream);
        }
    }
    --waiting_for_all_;
}

bool deferred_free_queues::all_done() {
    const lock held(mutex_);
    return std::ranges::all_of(queues_, [](const auto& one) { return one.second.tasks.empty(); });
}

bool deferred_free_queues::pause(std::chrono::milliseconds time) {
    lock held(mutex_);
    return !progress_.wait_for(held, time, [&] { return waiting_for_all_ != 0; });
}

void deferred_free_queues::wait(lock& held, stream_id stream, std::uint64_t through) {
    // A task may call a user's allocator, which may synchronize. That must not wait for the task.
    for (auto found = queues_.find(stream); !in_task_ && found != queues_.end();
         found = queues_.find(stream)) {
        queue& theirs = found->second;
        if (theirs.tasks.empty() || theirs.tasks.front().first > through) return;
        std::exchange(theirs.running, true) ? progress_.wait(held) : serve(held, stream, {});
    }
}

void deferred_free_queues::serve(lock& held, stream_id stream, std::chrono::milliseconds linger) {
    queue& mine = queues_.at(stream);
    in_task_ = true;
    while (mine.added.wait_for(held, linger, [&] { return !mine.tasks.empty(); })) {
        std::function<void()> task = std::move(mine.tasks.front().second);
        held.unlock();
        ignore_errors(std::exchange(task, nullptr));
        held.lock();
        mine.tasks.pop_front();
        progress_.notify_all();
    }
    in_task_ = false;
    queues_.erase(stream);
}

} // namespace ferry::inline FERRY_ABI::detail
