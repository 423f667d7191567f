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
    if (!may_record || n <= last_ || capturing()) return std::nullopt;
    marker made = record();
    if (!capturing()) return made;
    // The stream's own thread began a capture just now. An event inside it must never be queried.
    markers_.pop_back();
    return std::nullopt;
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

void stream_state::wait_passively(sequence_number n) {
    if (known_done(n)) return;
    const std::optional<marker> cover = event_for(n, false);
    const sequence_number reached = cover ? cover->covers : ++issued_;
    if (!cover) synchronize_device(device());
    if (cover && cover->event) cover->event->synchronize();
    complete(reached);
}

void stream_state::order_after(stream_state& other, sequence_number n) {
    if (&other == this) return;
    const std::optional<marker> cover = other.event_for(n, true);
    if (!cover) return other.wait_passively(n);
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
        if (is_remembered && !capturing()) record();
    });
    if (issued_ < last_) ++issued_;
}

} // namespace ferry::inline FERRY_ABI::detail
