#pragma once

#include "transfer/submission.hpp"

#include <deque>
#include <map>

namespace ferry::inline FERRY_ABI::detail {

/// Puts two timed events around the work that a call queues on a stream.
class work_timer {
public:
    /// It runs once both are done, with the timer locked.
    using report = std::function<void(const native_event& start, const native_event& stop)>;

    void begin(const submission& work) {
        if (work.given() == nullptr) return;
        event_ptr start = std::make_shared<native_event>(work.stream().handle(), true);
        const std::scoped_lock held(mutex_);
        started_[&work] = std::move(start);
    }

    /// With no report, it only forgets the work.
    void end(const submission& work, report then) {
        std::unique_lock held(mutex_);
        const auto start = started_.extract(&work);
        held.unlock();
        if (!then) return;
        event_ptr stop = std::make_shared<native_event>(work.stream().handle(), true);
        held.lock();
        waiting_.push_back({start.mapped(), std::move(stop), std::move(then)});
        while (!waiting_.empty() && collect(waiting_.front())) waiting_.pop_front();
    }

    /// Reports all that is done by now.
    void collect() {
        const std::scoped_lock held(mutex_);
        std::erase_if(waiting_, [](const in_flight& work) { return collect(work); });
    }

private:
    struct in_flight {
        event_ptr start;
        event_ptr stop;
        report then;
    };

    static bool collect(const in_flight& work) {
        return work.stop->done() && (work.then(*work.start, *work.stop), true);
    }

    std::mutex mutex_;
    std::map<const submission*, event_ptr> started_;
    std::deque<in_flight> waiting_;
};

} // namespace ferry::inline FERRY_ABI::detail
