#include "backend/cpu/thread_streams.hpp"

#include "backend/cpu/recording.hpp"
#include "base/thread_group.hpp"
#include "base/thresholds.hpp"

#include <condition_variable>
#include <deque>
#include <set>

namespace ferry::inline FERRY_ABI::detail {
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
    queue(int on, bool is_non_blocking) : device(on), non_blocking(is_non_blocking) {}
    int device;
    bool non_blocking;
    bool has_thread = false;
    bool running = false;
    bool closed = false;
    std::deque<task> waiting;
    std::uint64_t issued = 0;
    std::uint64_t finished = 0;
    std::condition_variable changed;
    capture_point captured;
};

struct cpu_event {
    point at;
    std::shared_ptr<clock::time_point> time;
    capture_point captured;
};

struct cpu_graph {
    std::shared_ptr<recording> recorded;
    point last_launch;
};

[[noreturn]] void invalidate(recording& capture, const char* call) {
    capture.invalidated = true;
    raise(failure::capture, call, "the capture forbids it");
}

void forbid_in_capture(const capture_point& at, const char* call) {
    if (const auto capture = at.capture()) invalidate(*capture, call);
}

bool reached(const point& p) { return !p.on || p.on->finished >= p.tasks; }

class streams final : public thread_streams {
public:
    streams(int devices, int (*current)(), thread_group& threads)
        : current_(current), threads_(threads) {
        for (int device = 0; device < devices; ++device)
            defaults_.push_back(std::make_shared<queue>(device, false));
    }

    int current_device() override { return current_(); }
    void fault() override { faulted_ = true; }

    void submit(stream_handle s, std::function<void()> work, runner by) override {
        const lock held(mutex_);
        const queue_ptr& q = use(s, "queueing work");
        q->captured.capture() ? q->captured.add(q.get(), std::move(work))
                              : push(q, std::move(work), {}, by);
    }

    void enqueue(stream_handle s, callback function, void* argument) override {
        submit(s, [=] { function(argument); }, runner::stream);
    }

    /// Pinned and managed memory belong to every device, so this waits for them all.
    void synchronize_device(int /*device*/) override {
        lock held(mutex_);
        std::vector<point> tails;
        tails.reserve(busy_.size());
        for (const queue_ptr& q : busy_) tails.push_back({q, q->issued});
        await(held, tails);
    }

    void* create_stream(int device, int /*priority*/, bool non_blocking) override {
        return new queue_ptr(std::make_shared<queue>(device, non_blocking));
    }

    void destroy_stream(stream_handle s) override {
        const lock held(mutex_);
        find(s)->closed = true;
        find(s)->changed.notify_all();
        delete static_cast<queue_ptr*>(s.native);
    }

    void synchronize_stream(stream_handle s) override {
        lock held(mutex_);
        forbid_in_capture(use(s, "waiting for a stream")->captured, "waiting for a stream");
        std::vector<point> tail = implied(find(s));
        tail.push_back({find(s), find(s)->issued});
        await(held, tail);
        check_faults();
    }

    bool query_stream(stream_handle s) override {
        const lock held(mutex_);
        forbid_in_capture(use(s, "querying a stream")->captured, "querying a stream");
        check_faults();
        return is_idle(find(s));
    }

    void* create_event(int /*device*/, bool /*timed*/) override { return new cpu_event; }
    void destroy_event(event_handle e) override { delete &find(e); }

    void record_event(event_handle e, stream_handle s) override {
        auto time = std::make_shared<clock::time_point>(clock::now());
        const lock held(mutex_);
        find(e) = {{}, time, use(s, "recording an event")->captured};
        if (find(e).captured.capture()) return;
        // Waking an idle stream's thread would take as long as a copy of 2 MiB.
        if (!is_idle(find(s))) push(find(s), [time] { *time = clock::now(); });
        find(e).at = {find(s), find(s)->issued};
    }

    void wait_event(stream_handle s, event_handle e) override {
        const lock held(mutex_);
        const queue_ptr& q = use(s, "waiting for an event");
        const auto theirs = find(e).captured.capture();
        if (theirs != q->captured.capture()) forbid_in_capture(q->captured, "waiting for an event");
        if (!theirs) return push(q, [] {}, find(e).at);
        q->captured.follow(find(e).captured);
        capturing_[q] = theirs;
    }

    void synchronize_event(event_handle e) override {
        lock held(mutex_);
        forbid_in_capture(find(e).captured, "waiting for an event");
        await(held, {find(e).at});
        check_faults();
    }

    bool query_event(event_handle e) override {
        const lock held(mutex_);
        forbid_in_capture(find(e).captured, "querying an event");
        check_faults();
        return reached(find(e).at);
    }

    double elapsed_ms(event_handle start, event_handle stop) override {
        const lock held(mutex_);
        return std::chrono::duration<double, std::milli>(*find(stop).time - *find(start).time)
            .count();
    }

    std::unique_ptr<capture_ops> make_capture() override {
        return std::make_unique<captures>(*this);
    }

private:
    class captures final : public capture_ops {
    public:
        explicit captures(streams& all) : all_(all) {}

        bool is_capturing(stream_handle s) override {
            if (all_.open_captures_ == 0) return false;
            const lock held(all_.mutex_);
            return all_.find(s)->captured.capture() || all_.forbidding(s);
        }

        std::uint64_t capture_id(stream_handle s) override {
            const lock held(all_.mutex_);
            const auto capture = all_.find(s)->captured.capture();
            return capture && !capture->invalidated ? capture->id : 0;
        }

        void on_graph_destroyed(stream_handle s, callback function, void* argument) override {
            const lock held(all_.mutex_);
            all_.find(s)->captured.capture()->kept.emplace_back(argument, function);
        }

        void begin_capture(stream_handle s) override {
            const lock held(all_.mutex_);
            auto capture = std::make_shared<recording>();
            capture->id = ++begun_;
            all_.capturing_[all_.find(s)] = capture;
            all_.find(s)->captured = capture_point(capture);
            ++all_.open_captures_;
        }

        void* end_capture(stream_handle s, bool keep) override {
            cpu_graph made; // what it keeps may call ferry as it goes, so the lock goes first
            const lock held(all_.mutex_);
            const capture_point& end = all_.find(s)->captured;
            made.recorded = end.capture();
            bool joined = true;
            std::erase_if(all_.capturing_, [&](const auto& member) {
                if (member.second != made.recorded) return false;
                joined = joined && end.follows(member.first->captured);
                return true;
            });
            made.recorded->open = false;
            --all_.open_captures_;
            if (!keep) return nullptr;
            if (made.recorded->invalidated) invalidate(*made.recorded, "an earlier call");
            if (!joined) raise(failure::unjoined, "ending the capture");
            return new cpu_graph(std::move(made));
        }

        void launch_graph(graph_handle graph, stream_handle s) override {
            cpu_graph& mine = *static_cast<cpu_graph*>(graph.native);
            const lock held(all_.mutex_);
            const queue_ptr& q = all_.use(s, "launching a graph");
            forbid_in_capture(q->captured, "launching a graph");
            const auto replay = [recorded = mine.recorded] {
                for (const auto& work : recorded->work) work();
            };
            all_.push(q, replay, mine.last_launch);
            mine.last_launch = {q, q->issued};
        }

        void destroy_graph(graph_handle graph) override {
            delete static_cast<cpu_graph*>(graph.native);
        }

    private:
        streams& all_;
        std::uint64_t begun_ = 0;
    };

    /// A capture on a blocking stream, if `s` is the default stream of its device.
    [[nodiscard]] recording* forbidding(stream_handle s) const {
        for (const auto& [q, capture] : capturing_) {
            if (s.native == nullptr && q->device == s.device && !q->non_blocking)
                return capture.get();
        }
        return nullptr;
    }

    const queue_ptr& use(stream_handle s, const char* call) const {
        if (recording* const capture = forbidding(s)) invalidate(*capture, call);
        return find(s);
    }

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

    void check_faults() const {
        if (faulted_) raise(failure::device_fault, "waiting for a stream", "a queued copy failed");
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
    std::atomic<bool> faulted_ = false;
    std::vector<queue_ptr> defaults_;
    std::set<queue_ptr> busy_;
    std::map<queue_ptr, std::shared_ptr<recording>> capturing_;
    std::atomic<int> open_captures_ = 0;
};

} // namespace

std::unique_ptr<thread_streams> make_thread_streams(int devices, int (*current_device)(),
                                                    thread_group& threads) {
    return std::make_unique<streams>(devices, current_device, threads);
}

} // namespace ferry::inline FERRY_ABI::detail
