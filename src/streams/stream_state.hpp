#pragma once

#include "base/thresholds.hpp"
#include "runtime/platform.hpp"
#include "streams/capture_gate.hpp"

#include <gsl/span>

#include <functional>
#include <optional>
#include <thread>

namespace ferry::inline FERRY_ABI::detail {

/// One of the back end's events, from its device's idle ones.
class native_event {
public:
    /// Records it on the stream.
    explicit native_event(stream_handle s, bool timed = false);
    native_event(native_event&&) = delete;
    ~native_event();

    [[nodiscard]] event_handle handle() const noexcept { return handle_; }
    [[nodiscard]] bool done() const { return driver().streams->query_event(handle_); }
    void synchronize() const {
        const blocking_scope blocked;
        driver().streams->synchronize_event(handle_);
    }
    /// For one that was recorded in a capture. The driver keeps a list of those until its end, and
    /// crashes if another thread records one meanwhile.
    void never_reuse() noexcept { reusable_ = false; }
    /// Both must be timed, and done.
    [[nodiscard]] double milliseconds_since(const native_event& start) const {
        return driver().streams->elapsed_ms(start.handle_, handle_);
    }

private:
    native_event(int device, bool timed);
    event_handle handle_;
    bool timed_;
    bool reusable_ = true;
};
using event_ptr = std::shared_ptr<native_event>;

/// A position in one stream's order. Later work has a higher or equal number; 0 is long past.
using sequence_number = std::uint64_t;
/// Never reused. 0 is no stream.
using stream_id = std::uint64_t;

/// A stream, and what is known of its progress.
///
/// A sequence number costs nothing until somebody must wait for it. It is then covered by the first
/// event recorded after it was taken, or by a new one.
///
/// Isolation: a call may use any member only if it names this stream, or its operands were made,
/// queued or declared on it. Every other call keeps to `known_done`, `has_event`, `query` and
/// `wait_passively`, which never touch the handle.
class stream_state : public std::enable_shared_from_this<stream_state> {
public:
    enum class origin : std::uint8_t {
        owned,    ///< Destroyed with this object.
        borrowed, ///< The user's, valid until `close` and while spans made on it live.
        raw,      ///< The user's, valid during one call.
        standard, ///< The default stream.
    };

    stream_state(const stream_info& info, origin from);
    stream_state(stream_state&&) = delete;
    ~stream_state();

    [[nodiscard]] stream_id id() const noexcept { return id_; }
    [[nodiscard]] stream_handle handle() const noexcept { return handle_; }
    [[nodiscard]] int device() const noexcept { return handle_.device; }
    [[nodiscard]] bool is_raw() const noexcept { return origin_ == origin::raw; }
    [[nodiscard]] bool is_borrowed() const noexcept { return origin_ == origin::borrowed; }
    [[nodiscard]] bool is_default() const noexcept { return handle_.native == nullptr; }
    [[nodiscard]] bool non_blocking() const noexcept { return non_blocking_; }
    /// Whether the two stand for one raw stream in one thread's calls, so that this one's work is
    /// later.
    [[nodiscard]] bool continues(const stream_state& earlier) const noexcept {
        return raw_id_ != 0 && raw_id_ == earlier.raw_id_ && thread_ == earlier.thread_ &&
               id_ > earlier.id_;
    }
    /// Whether its next work also waits for the default stream.
    [[nodiscard]] bool follows_default() const noexcept { return !non_blocking_ && !is_default(); }
    [[nodiscard]] bool capturing() const {
        return own_capture_ != 0 || (driver().capture && driver().capture->is_capturing(handle_));
    }
    /// 0 outside a valid capture.
    [[nodiscard]] std::uint64_t capture_id() const {
        if (const std::uint64_t own = own_capture_; own != 0 && !is_default()) return own;
        return driver().capture ? driver().capture->capture_id(handle_) : 0;
    }
    /// Whether it is in that capture, or was closed in it.
    [[nodiscard]] bool is_in_capture(std::uint64_t id) const;

    /// Runs `action`, which uses the handle, unless the stream is capturing. A capture that ferry
    /// begins cannot get in between.
    template <class Action> bool unless_capturing(const Action& action) {
        const std::scoped_lock held(mutex_);
        return !capturing() && (action(), true);
    }
    /// Calls `enter`, which begins or joins a capture of ferry's. Until `leave_capture`, an event
    /// stands for the stream's earlier work, and for the default stream's if this one follows it.
    /// Other threads then ask the driver nothing about the stream, which is not safe as it ends.
    void enter_capture(stream_state& default_stream, const std::function<void()>& enter);
    /// After that capture's end, and before any new work.
    void leave_capture(stream_state& default_stream) noexcept;

    [[nodiscard]] capture_gate& gate() {
        return is_default() ? *ctx().default_streams_gate : gate_;
    }
    void enter_gate() {
        if (!is_raw()) gate().enter();
    }

    /// Covers the work queued so far. Not for a raw stream, which cannot be asked later.
    [[nodiscard]] sequence_number now() const noexcept { return issued_.load() + 1; }
    /// Covers the work that the user has queued: after `close`, the work up to then.
    [[nodiscard]] sequence_number latest() const;
    /// Records an event, so that a wait for the result includes no later work. Not in a capture.
    sequence_number mark();
    /// False if no event can cover the number, because the stream has begun to capture since.
    bool ensure_event(sequence_number n) { return event_for(n, true).has_value(); }
    [[nodiscard]] bool has_event(sequence_number n) { return event_for(n, false).has_value(); }

    /// The highest number that is done, or that an event covers.
    [[nodiscard]] sequence_number covered() const {
        const std::scoped_lock held(mutex_);
        return markers_.empty() ? completed_.load() : markers_.back().covers;
    }

    /// Asks nothing of the driver, so it may lag.
    [[nodiscard]] bool known_done(sequence_number n) const noexcept {
        return n <= completed_.load();
    }
    /// False also while no event covers the number.
    [[nodiscard]] bool query(sequence_number n);
    /// Whether the stream is idle, if no event covers the number and the stream can be asked.
    [[nodiscard]] bool poll(sequence_number n);
    // These block, and wait for the whole device if no event covers the number.
    void wait_passively(sequence_number n);
    void wait(sequence_number n);

    /// Orders this stream after another's work. A capture cannot record that, so there it blocks.
    void order_after(stream_state& other, sequence_number n);
    void order_after(const native_event& uncaptured);

    // Not during a capture.
    // An empty stream is idle even while the default stream is busy, unless `and_default`.
    void synchronize(bool and_default = false);
    [[nodiscard]] bool idle(bool and_default = false);

    /// The user has let go of the stream. Nothing will need its handle to wait for earlier work.
    void close() noexcept;
    [[nodiscard]] bool closed() const noexcept { return last_.load() != 0; }

private:
    struct marker {
        sequence_number covers;
        event_ptr event; ///< Null if that is done.
    };

    std::optional<marker> event_for(sequence_number n, bool may_record);
    const marker& record();
    std::optional<marker> cover_in_capture();
    void complete(sequence_number n);
    void retire_through(sequence_number n);

    const stream_handle handle_;
    const origin origin_;
    const bool non_blocking_;
    const stream_id id_;
    const std::uint64_t raw_id_;
    const std::thread::id thread_ = std::this_thread::get_id();

    // completed_ <= issued_, and the markers cover rising numbers between the two.
    std::atomic<sequence_number> issued_ = 0;
    std::atomic<sequence_number> completed_ = 0;
    std::atomic<sequence_number> last_ = 0; ///< Set by `close`.

    capture_gate gate_;
    mutable std::mutex mutex_;
    std::vector<marker> markers_;
    std::size_t next_sweep_ = threshold::events_per_sweep;
    std::uint64_t closed_in_capture_ = 0;
    /// The id of ferry's capture that it is in, or that forbids it as a default stream; or 0.
    std::atomic<std::uint64_t> own_capture_ = 0;
    event_ptr before_own_capture_;
    /// The user's capture whose earlier work is known to be done.
    std::uint64_t drained_capture_ = 0;
};

struct stream_point {
    std::shared_ptr<stream_state> stream;
    sequence_number at = 0;
};

/// Orders the stream after the points. With no stream the host waits for them.
void come_after(gsl::span<const stream_point> points, stream_state* stream);

inline void wait_passively(gsl::span<const stream_point> points) {
    for (const stream_point& p : points) p.stream->wait_passively(p.at);
}

/// Waits for all work on the device, without disturbing a capture.
void synchronize_device(int device);

} // namespace ferry::inline FERRY_ABI::detail
