#pragma once

#include "runtime/driver.hpp"
#include "runtime/journal.hpp"
#include "runtime/native_event.hpp"
#include "runtime/spin_lock.hpp"

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

namespace ferry::detail {

/// A position in one stream's order. Later work has a higher or equal ticket; 0 is long past.
using ticket = std::uint64_t;

/// A stream, and what is known of its progress.
///
/// A ticket costs nothing until somebody must wait for it. It is then covered by the first event
/// recorded after it was taken, or by a new one. `mark` records at once, so that a wait for its
/// ticket includes no later work.
class timeline : public std::enable_shared_from_this<timeline> {
public:
    enum class origin : std::uint8_t {
        owned,          ///< Destroyed with this object.
        borrowed,       ///< The user's, valid until `close` and while spans made on it live.
        raw,            ///< The user's, valid only during a call.
        raw_uncaptured, ///< The same, and handed to no call during a capture.
        standard,       ///< The default stream.
    };

    enum class wait_kind : std::uint8_t {
        plain,
        and_default,
    };

    timeline(stream_handle handle, origin from, bool non_blocking);
    timeline(const timeline&) = delete;
    timeline& operator=(const timeline&) = delete;
    ~timeline();

    [[nodiscard]] stream_handle handle() const noexcept { return handle_; }
    [[nodiscard]] int device() const noexcept { return handle_.device; }
    [[nodiscard]] bool is_raw() const noexcept {
        return origin_ == origin::raw || origin_ == origin::raw_uncaptured;
    }
    [[nodiscard]] bool is_borrowed() const noexcept { return origin_ == origin::borrowed; }
    /// Whether its next work also waits for the default stream.
    [[nodiscard]] bool follows_default() const noexcept {
        return !non_blocking_ && handle_.native != nullptr;
    }
    [[nodiscard]] stream_facts facts() const noexcept {
        return {.id = id_,
                .device = device(),
                .is_default = handle_.native == nullptr,
                .non_blocking = non_blocking_,
                .is_foreign = is_raw() || is_borrowed()};
    }
    [[nodiscard]] bool capturing() const {
        bool result = false;
        if (origin_ != origin::raw_uncaptured)
            check(driver().streams->is_capturing(handle_, result));
        return result;
    }

    /// Covers the work queued so far. Not for a raw stream.
    [[nodiscard]] ticket now() const noexcept { return issued_.load() + 1; }
    /// Covers the work that the user has queued: after `close`, the work up to then.
    [[nodiscard]] ticket latest() const;
    /// Covers the work queued so far and no more. Not during a capture.
    ticket mark();
    /// Makes sure that an event covers the ticket, so that it stays free of later work.
    void anchor(ticket t) { (void)covering(t); }

    /// Asks nothing of the driver, so it may lag.
    [[nodiscard]] bool known_done(ticket t) const noexcept { return t <= completed_.load(); }
    [[nodiscard]] bool poll(ticket t);
    /// Blocks.
    void wait(ticket t);
    /// Orders this stream after another's ticket. A capture cannot record that, so there it blocks.
    void order_after(timeline& other, ticket t);
    void order_after(const native_event& uncaptured);

    // Not during a capture.
    // An empty stream is idle even while the default stream is busy, unless `and_default`.
    void synchronize(wait_kind kind = wait_kind::plain);
    [[nodiscard]] bool idle(bool and_default = false);

    /// The user has let go of the stream.
    void close() noexcept;
    [[nodiscard]] bool closed() const noexcept { return farewell_.load() != 0; }

private:
    /// A stream that nobody waits for asks the driver how far it is once in so many events.
    static constexpr std::size_t sweep_interval = 64;

    using event_ptr = std::shared_ptr<native_event>;
    struct marker {
        ticket covers;
        event_ptr event;
    };

    /// Has no event if the ticket is done.
    marker covering(ticket t);
    const marker& record();
    void complete(ticket t);
    void retire_through(ticket t);

    const stream_handle handle_;
    const origin origin_;
    const bool non_blocking_;
    const std::uint64_t id_;

    std::atomic<ticket> issued_ = 0;
    std::atomic<ticket> completed_ = 0;
    std::atomic<ticket> farewell_ = 0;

    mutable spin_lock mutex_;
    std::deque<marker> markers_;
    std::vector<event_ptr> spare_;
    std::size_t next_sweep_ = sweep_interval;
};

/// The point at which work queued now could start. It is no marker, since another thread's wait
/// for the stream alone would count that as done.
struct turn {
    explicit turn(stream_handle s) : event(s.device) { event.record(s); }
    native_event event;
};

/// A ticket with its stream.
struct moment {
    std::shared_ptr<timeline> line;
    ticket at = 0;
};

/// Orders the stream after the moments. With no stream the host waits for them.
void come_after(std::span<const moment> moments, timeline* line);

/// A point within a capture. It means nothing outside that capture.
class captured_point {
public:
    explicit captured_point(const timeline& capturing);
    void order_before(const timeline& line) const;

private:
    native_event event_;
    stream_handle stream_;
    std::uint64_t capture_;
};

/// Waits for all work on the device, without disturbing a capture.
void quiesce(int device);

} // namespace ferry::detail
