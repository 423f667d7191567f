#include "streams/stream_state.hpp"

#include "streams/host_functions.hpp"

namespace ferry::inline FERRY_ABI::detail {

void come_after(gsl::span<const stream_point> points, stream_state* stream) {
    for (const stream_point& p : points)
        stream != nullptr ? stream->order_after(*p.stream, p.at) : p.stream->wait(p.at);
}

void synchronize_device(int device) {
    const blocking_scope blocked;
    driver().streams->synchronize_device(device);
}

stream_state::stream_state(const stream_info& info, origin from)
    : handle_(info.handle), origin_(from), non_blocking_(info.non_blocking),
      id_(++ctx().streams_made), raw_id_(from == origin::raw ? info.id : 0) {}

stream_state::~stream_state() {
    if (origin_ == origin::owned && !ctx().forked)
        retry_once([&] { driver().streams->destroy_stream(handle_); });
    ignore_errors([&] { notify(&observer::stream_destroyed, *this); });
}

sequence_number stream_state::latest() const {
    const std::scoped_lock held(mutex_);
    return closed() ? last_.load() : now();
}

sequence_number stream_state::mark() {
    const std::scoped_lock held(mutex_);
    return record().covers;
}

std::optional<stream_state::marker> stream_state::event_for(sequence_number n, bool may_record) {
    const std::scoped_lock held(mutex_);
    if (known_done(n)) return marker{n, nullptr};
    const auto found = std::ranges::lower_bound(markers_, n, {}, &marker::covers);
    if (found != markers_.end()) return *found;
    Expects(!is_raw());
    if (!may_record || n <= last_) return std::nullopt;
    if (capturing()) return cover_in_capture();
    marker made = record();
    if (!capturing()) return made;
    // The stream's own thread began a capture just now. An event inside it must never be queried.
    made.event->never_reuse();
    markers_.pop_back();
    return std::nullopt;
}

std::optional<stream_state::marker> stream_state::cover_in_capture() {
    // First, since the capture may end at any moment, and later work take the next number.
    const sequence_number all = ++issued_;
    if (own_capture_ != 0) return markers_.emplace_back(marker{all, before_own_capture_});
    if (drained_capture_ == 0 || capture_id() != drained_capture_) return std::nullopt;
    retire_through(all);
    return marker{all, nullptr};
}

bool stream_state::is_in_capture(std::uint64_t id) const {
    const std::scoped_lock held(mutex_);
    return id != 0 && id == (closed() ? closed_in_capture_ : capture_id());
}

void stream_state::enter_capture(stream_state& default_stream, const std::function<void()>& enter) {
    Expects(&default_stream != this);
    const std::scoped_lock against_default(default_stream.mutex_);
    const std::scoped_lock held(mutex_);
    if (capturing()) return enter();
    before_own_capture_ = record().event;
    enter();
    own_capture_ = capture_id();
    if (!follows_default()) return;
    default_stream.before_own_capture_ = before_own_capture_;
    default_stream.own_capture_ = own_capture_.load();
}

void stream_state::leave_capture(stream_state& default_stream) noexcept {
    const std::uint64_t ended = own_capture_;
    for (stream_state* const stream : {&default_stream, this}) {
        const std::scoped_lock held(stream->mutex_);
        if (stream->own_capture_ != ended) continue; // a later capture speaks for it
        stream->own_capture_ = 0;
        stream->before_own_capture_ = nullptr;
    }
}

const stream_state::marker& stream_state::record() {
    if (markers_.size() >= next_sweep_) {
        const marker& middle = markers_[markers_.size() / 2];
        if (middle.event->done()) retire_through(middle.covers);
        next_sweep_ = markers_.size() + threshold::events_per_sweep;
    }
    const sequence_number covers = ++issued_;
    return markers_.emplace_back(marker{covers, std::make_shared<native_event>(handle_)});
}

void stream_state::retire_through(sequence_number n) {
    Expects(n <= issued_);
    if (!known_done(n)) completed_ = n;
    markers_.erase(markers_.begin(), std::ranges::upper_bound(markers_, n, {}, &marker::covers));
    next_sweep_ = std::min(next_sweep_, markers_.size() + threshold::events_per_sweep);
}

void stream_state::complete(sequence_number n) {
    const std::scoped_lock held(mutex_);
    retire_through(n);
}

bool stream_state::query(sequence_number n) {
    if (known_done(n)) return true;
    const std::optional<marker> cover = event_for(n, false);
    if (!cover || (cover->event && !cover->event->done())) return false;
    complete(cover->covers);
    return true;
}

bool stream_state::poll(sequence_number n) {
    const std::scoped_lock held(mutex_);
    if (known_done(n)) return true;
    if (n <= last_ || (!markers_.empty() && markers_.back().covers >= n) || capturing())
        return false;
    const sequence_number all = ++issued_;
    if (!driver().streams->query_stream(handle_)) return false;
    retire_through(all);
    return true;
}

void stream_state::wait(sequence_number n) {
    if (poll(n)) return;
    if (ensure_event(n)) return wait_passively(n);
    // The user began this capture. One wait for the device serves for all of it.
    std::unique_lock held(mutex_);
    const sequence_number all = ++issued_;
    const std::uint64_t capture = closed() ? 0 : capture_id();
    held.unlock();
    synchronize_device(device());
    held.lock();
    retire_through(all);
    drained_capture_ = std::max(drained_capture_, capture);
}

void stream_state::wait_passively(sequence_number n) {
    if (known_done(n)) return;
    const std::optional<marker> cover = event_for(n, false);
    const sequence_number reached = cover ? cover->covers : ++issued_;
    if (!cover) synchronize_device(device());
    if (cover && cover->event) cover->event->synchronize();
    complete(reached);
}

void stream_state::order_after(stream_state& other, sequence_number n) {
    if (&other == this || other.known_done(n)) return;
    const std::optional<marker> cover = other.event_for(n, true);
    if (!cover) return other.wait(n);
    if (cover->event) order_after(*cover->event);
    ctx().host_functions->follow(*this, ctx().host_functions->before(other));
}

void stream_state::order_after(const native_event& uncaptured) {
    if (capturing()) return uncaptured.synchronize();
    driver().streams->wait_event(handle_, uncaptured.handle());
}

// The event for `and_default` is no marker, since a wait for the stream alone would count it as
// done.

void stream_state::synchronize(bool and_default) {
    const sequence_number all = ++issued_;
    if (and_default) {
        native_event(handle_).synchronize();
    } else {
        const blocking_scope blocked;
        driver().streams->synchronize_stream(handle_);
    }
    complete(all);
}

bool stream_state::idle(bool and_default) {
    const sequence_number all = ++issued_;
    const bool result =
        and_default ? native_event(handle_).done() : driver().streams->query_stream(handle_);
    if (result) complete(all);
    return result;
}

void stream_state::close() noexcept {
    const std::scoped_lock held(mutex_);
    last_ = now();
    // Without the event, whoever waits for the stream's last work waits for the device.
    const bool is_remembered = weak_from_this().use_count() > 1;
    ignore_errors([&] {
        if (!is_remembered) return;
        if (!capturing()) return void(record());
        closed_in_capture_ = capture_id();
        cover_in_capture();
    });
    if (issued_ < last_) ++issued_;
}

} // namespace ferry::inline FERRY_ABI::detail
