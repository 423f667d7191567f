// FERRY_TRACE: a track for each stream's work and for each thread's waits, and the bytes in use.

#include "diagnostics/diagnostics.hpp"
#include "diagnostics/trace_file.hpp"
#include "diagnostics/work_timer.hpp"
#include "streams/device_streams.hpp"

#include <iomanip>
#include <set>

namespace ferry::inline FERRY_ABI::detail {
namespace {

using clock = std::chrono::steady_clock;

/// Streams' tracks have their ids, and threads' come after those.
constexpr std::uint64_t first_thread_track = 1'000'000'000;

constinit thread_local std::uint64_t own_track = 0;
constinit thread_local int wait_depth = 0;
constinit thread_local double waiting_since = 0;
constinit thread_local double working_since = 0;

std::string call_members() {
    const call* const now = call::current();
    if (now == nullptr) return R"("call":"a destructor")";
    return text("\"call\":", json_string{now->name}, ",\"site\":", json_string{text(now->site)});
}

std::string work_members(const submission& work, const work_summary& summary) {
    std::string labels;
    for (const operand* one : work.operands()) {
        if (one->owner == nullptr || one->owner->label().empty() ||
            labels.size() > threshold::max_traced_text)
            continue;
        labels += text(labels.empty() ? "" : ", ", one->owner->label());
    }
    return text(call_members(), ",\"route\":", json_string{summary.route},
                ",\"bytes\":", summary.bytes, ",\"spans\":", json_string{labels});
}

class tracer final : public observer {
public:
    explicit tracer(const std::string& path) : file_(path) {}

private:
    /// A moment on a device's clock and on the host's.
    struct anchor {
        event_ptr event;
        double at = 0;
    };

    /// In microseconds.
    [[nodiscard]] double now() const noexcept {
        return std::chrono::duration<double, std::micro>(clock::now() - start_).count();
    }

    void blocking(bool starts) override {
        if (starts ? wait_depth++ != 0 : --wait_depth != 0) return;
        if (starts) return void(waiting_since = now());
        ignore_errors([&] {
            slice("wait", thread_track(), waiting_since, now() - waiting_since, call_members());
        });
    }

    void allocated(const block& memory) override {
        const std::scoped_lock held(mutex_);
        count(memory.where(), memory.bytes - std::exchange(sizes_[memory.data], memory.bytes));
    }

    void resized_in_place(const block& memory) override { allocated(memory); }

    void settled(const block& memory) override {
        if (memory.is(block_state::live)) return;
        const std::scoped_lock held(mutex_);
        if (const auto known = sizes_.extract(memory.data)) count(memory.where(), -known.mapped());
    }

    void count(space where, std::size_t change) {
        if (change == 0) return;
        const std::size_t bytes = in_use_.at(static_cast<std::size_t>(where)) += change;
        file_.add(text(std::fixed, std::setprecision(3), R"("ph":"C","name":")", name_of(where),
                       R"( in use","ts":)", now(), R"(,"args":{"bytes":)", bytes, '}'));
    }

    void call_began() override { working_since = now(); }

    void work_began(submission& work) override {
        if (work.given() != nullptr) renew_anchor(work.stream().device());
        timer_.begin(work);
    }

    void work_queued(submission& work, const work_summary& summary) override {
        const bool shows = (summary.bytes != 0 || summary.computes) && !file_.is_full();
        if (!shows || work.given() == nullptr) {
            timer_.end(work, nullptr);
            const double since = std::exchange(working_since, now());
            if (shows)
                slice(summary.kind, thread_track(), since, now() - since,
                      work_members(work, summary));
            return;
        }
        timer_.end(work, [this, kind = summary.kind, track = stream_track(*work.given()),
                          from = anchor_of(work.stream().device()),
                          members = work_members(work, summary)](const native_event& start,
                                                                 const native_event& stop) {
            slice(kind, track, from.at + 1e3 * start.milliseconds_since(*from.event),
                  1e3 * stop.milliseconds_since(start), members);
        });
    }

    /// The driver gives times as floats, so they are precise only near their anchor.
    void renew_anchor(int device) {
        if (const anchor last = anchor_of(device); last.event && now() - last.at < 1e6) return;
        const auto event = std::make_shared<native_event>(private_stream(device).handle(), true);
        driver().streams->synchronize_event(event->handle());
        const std::scoped_lock held(mutex_);
        anchors_[device] = {event, now()};
    }

    anchor anchor_of(int device) {
        const std::scoped_lock held(mutex_);
        return anchors_[device];
    }

    std::uint64_t thread_track() {
        if (own_track != 0) return own_track;
        own_track = first_thread_track + ++threads_;
        name_track(own_track, text("host thread ", own_track - first_thread_track));
        return own_track;
    }

    /// A native handle is a new stream to ferry in each call, so all those share one track.
    std::uint64_t stream_track(const stream_state& stream) {
        const std::uint64_t track = stream.is_raw() ? first_thread_track : stream.id();
        const std::scoped_lock held(mutex_);
        if (!named_.insert(track).second) return track;
        name_track(track, stream.is_raw() ? "native streams"
                          : stream.is_default()
                              ? text("device ", stream.device(), ", default stream")
                              : text("device ", stream.device(), ", stream ", ++streams_));
        return track;
    }

    void name_track(std::uint64_t track, const std::string& name) {
        file_.add(text(R"("ph":"M","name":"thread_name","tid":)", track, R"(,"args":{"name":)",
                       json_string{name}, '}'));
    }

    void slice(std::string_view name, std::uint64_t track, double start, double length,
               const std::string& members) {
        file_.add(text(std::fixed, std::setprecision(3), R"("ph":"X","name":)", json_string{name},
                       ",\"tid\":", track, ",\"ts\":", start, ",\"dur\":", length, ",\"args\":{",
                       members, '}'));
    }

    void exiting() override { timer_.collect(); }
    std::string final_report() override { return file_.close(); }

    const clock::time_point start_ = clock::now();
    trace_file file_;
    work_timer timer_;
    std::atomic<std::uint64_t> threads_ = 0;

    std::mutex mutex_;
    std::map<int, anchor> anchors_;
    std::set<std::uint64_t> named_;
    std::size_t streams_ = 0;
    std::map<const void*, std::size_t>
        sizes_; ///< By address, since a user's allocator may draw on ferry's.
    std::array<std::size_t, 4> in_use_{};
};

} // namespace

std::unique_ptr<observer> make_tracer(const std::string& path) {
    const call in("FERRY_TRACE", call_site::unknown());
    return std::make_unique<tracer>(path);
}

} // namespace ferry::inline FERRY_ABI::detail
