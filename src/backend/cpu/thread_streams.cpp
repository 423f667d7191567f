#include "backend/cpu/thread_streams.hpp"

#include "backend/guarded.hpp"
#include "base/thread_group.hpp"
#include "base/thresholds.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>
#include <vector>

namespace ferry::detail {
namespace {

using clock = std::chrono::steady_clock;
using lock = std::unique_lock<std::mutex>;
using runner = thread_streams::runner;

struct queue;
using queue_ptr = std::shared_ptr<queue>;

/// Reached once its queue has finished so many tasks.
struct point {
    queue_ptr on;
    std::uint64_t tasks = 0;
};

struct task {
    std::vector<point> after;
    std::function<void()> work;
    runner by;
};

struct queue {
    int device = 0;
    bool non_blocking = false;
    bool has_thread = false;
    bool running = false;
    bool closed = false;
    std::deque<task> waiting;
    std::uint64_t issued = 0;
    std::uint64_t finished = 0;
    std::condition_variable changed;
};

struct cpu_event {
    point at;
    std::shared_ptr<clock::time_point> time;
};

bool reached(const point& p) { return !p.on || p.on->finished >= p.tasks; }

class streams final : public thread_streams {
public:
    streams(int devices, int (*current)(), thread_group& threads)
        : current_(current), threads_(threads) {
        for (int device = 0; device < devices; ++device) {
            defaults_.push_back(std::make_shared<queue>());
            defaults_.back()->device = device;
        }
    }

    status submit(stream_handle s, std::function<void()> work, runner by) noexcept override {
        return guarded("submit", [&] {
            const lock held(mutex_);
            push(find(s), std::move(work), {}, by);
        });
    }

    status current_device(int& device) noexcept override {
        device = current_();
        return {};
    }

    void fault(status what) noexcept override {
        const lock held(mutex_);
        fault_ = what;
    }

    /// Pinned and managed memory belong to every device, so this waits for them all.
    status synchronize_device(int /*device*/) noexcept override {
        return guarded("synchronize_device", [&] {
            lock held(mutex_);
            std::vector<point> tails;
            tails.reserve(busy_.size());
            for (const queue_ptr& q : busy_) tails.push_back({q, q->issued});
            await(held, tails);
        });
    }

    status create_stream(int device, int /*priority*/, bool non_blocking,
                         void*& out) noexcept override {
        return guarded("create_stream", [&] {
            auto made = std::make_shared<queue>();
            made->device = device;
            made->non_blocking = non_blocking;
            out = new queue_ptr(std::move(made));
        });
    }

    status destroy_stream(stream_handle s) noexcept override {
        const lock held(mutex_);
        find(s)->closed = true;
        find(s)->changed.notify_all();
        delete static_cast<queue_ptr*>(s.native);
        return {};
    }

    status synchronize_stream(stream_handle s) noexcept override {
        return guarded("synchronize_stream", [&] {
            lock held(mutex_);
            if (!is_idle(find(s))) await(held, tail(find(s)));
            return fault_;
        });
    }

    status query_stream(stream_handle s, bool& idle) noexcept override {
        return guarded("query_stream", [&] {
            const lock held(mutex_);
            idle = is_idle(find(s));
            return fault_;
        });
    }

    status enqueue(stream_handle s, callback function, void* argument) noexcept override {
        return submit(s, [=] { function(argument); }, runner::stream);
    }

    status create_event(int /*device*/, bool /*timed*/, void*& out) noexcept override {
        return guarded("create_event", [&] { out = new cpu_event; });
    }

    status destroy_event(event_handle e) noexcept override {
        delete &find(e);
        return {};
    }

    status record_event(event_handle e, stream_handle s) noexcept override {
        return guarded("record_event", [&] {
            auto time = std::make_shared<clock::time_point>();
            const lock held(mutex_);
            if (is_idle(find(s))) { // waking its thread would take as long as a copy of 2 MiB
                *time = clock::now();
            } else {
                push(find(s), [time] { *time = clock::now(); });
            }
            find(e) = {{find(s), find(s)->issued}, time};
        });
    }

    status wait_event(stream_handle s, event_handle e) noexcept override {
        return guarded("wait_event", [&] {
            const lock held(mutex_);
            push(find(s), [] {}, find(e).at);
        });
    }

    status synchronize_event(event_handle e) noexcept override {
        return guarded("synchronize_event", [&] {
            lock held(mutex_);
            await(held, {find(e).at});
            return fault_;
        });
    }

    status query_event(event_handle e, bool& done) noexcept override {
        const lock held(mutex_);
        done = reached(find(e).at);
        return fault_;
    }

    status elapsed(event_handle start, event_handle stop, double& ms) noexcept override {
        const lock held(mutex_);
        ms =
            std::chrono::duration<double, std::milli>(*find(stop).time - *find(start).time).count();
        return {};
    }

private:
    [[nodiscard]] const queue_ptr& default_of(int device) const {
        return defaults_[static_cast<std::size_t>(device)];
    }
    [[nodiscard]] const queue_ptr& find(stream_handle s) const {
        return s.native != nullptr ? *static_cast<queue_ptr*>(s.native) : default_of(s.device);
    }
    static cpu_event& find(event_handle e) { return *static_cast<cpu_event*>(e.native); }

    /// The work on other streams that the default stream's rule puts before the next on `q`.
    [[nodiscard]] std::vector<point> implied(const queue_ptr& q) const {
        std::vector<point> points;
        const queue_ptr& hub = default_of(q->device);
        if (q == hub) {
            for (const queue_ptr& other : busy_) {
                if (other != q && other->device == q->device && !other->non_blocking) {
                    points.push_back({other, other->issued});
                }
            }
        } else if (!q->non_blocking && hub->finished < hub->issued) {
            points.push_back({hub, hub->issued});
        }
        return points;
    }

    [[nodiscard]] std::vector<point> tail(const queue_ptr& q) const {
        std::vector<point> points = implied(q);
        points.push_back({q, q->issued});
        return points;
    }

    [[nodiscard]] bool is_idle(const queue_ptr& q) const {
        return q->finished == q->issued && implied(q).empty();
    }

    void push(const queue_ptr& q, std::function<void()> work, const point& after = {},
              runner by = runner::stream) {
        task next{implied(q), std::move(work), by};
        if (!reached(after)) next.after.push_back(after);
        if (!q->has_thread) {
            threads_.spawn("ferry-stream", [this, q] { serve(q); });
            q->has_thread = true;
        }
        busy_.insert(q);
        q->waiting.push_back(std::move(next));
        ++q->issued;
        q->changed.notify_all();
    }

    void await(lock& held, const std::vector<point>& points) {
        for (const point& p : points) {
            while (!reached(p)) {
                const bool may_help =
                    !p.on->running && p.on->waiting.front().by == runner::stream_or_waiter;
                may_help ? run_next(held, p.on) : p.on->changed.wait(held);
            }
        }
    }

    void run_next(lock& held, const queue_ptr& q) {
        task next = std::move(q->waiting.front());
        q->waiting.pop_front();
        q->running = true;
        await(held, next.after);
        held.unlock();
        std::exchange(next.work, nullptr)();
        held.lock();
        q->running = false;
        if (++q->finished == q->issued) busy_.erase(q);
        q->changed.notify_all();
    }

    void serve(const queue_ptr& q) {
        lock held(mutex_);
        while (true) {
            q->changed.wait_for(held, threshold::thread_linger,
                                [&] { return !q->waiting.empty() || q->closed; });
            q->changed.wait(held, [&] { return !q->running; });
            if (q->waiting.empty()) break;
            run_next(held, q);
        }
        q->has_thread = false;
    }

    int (*current_)();
    thread_group& threads_;
    std::mutex mutex_; // guards every queue and event
    status fault_;
    std::vector<queue_ptr> defaults_;
    std::set<queue_ptr> busy_;
};

} // namespace

std::unique_ptr<thread_streams> make_thread_streams(int devices, int (*current_device)(),
                                                    thread_group& threads) {
    return std::make_unique<streams>(devices, current_device, threads);
}

} // namespace ferry::detail
