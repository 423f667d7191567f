#include "runtime/timeline.hpp"

#include "runtime/driver.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

constinit std::atomic<std::uint64_t> timelines_made = 0;

std::uint64_t capture_of(stream_handle s) {
    std::uint64_t id = 0;
    check(driver().streams->capture_id(s, id));
    return id;
}

} // namespace

captured_point::captured_point(const timeline& capturing)
    : event_(capturing.device()), stream_(capturing.handle()), capture_(capture_of(stream_)) {
    event_.record(stream_);
}

void captured_point::order_before(const timeline& line) const {
    if (line.handle().native == stream_.native || !line.capturing()) return;
    if (capture_of(line.handle()) != capture_) return;
    check(driver().streams->wait_event(line.handle(), event_.handle()));
}

void come_after(std::span<const moment> moments, timeline* line) {
    for (const moment& m : moments)
        line != nullptr ? line->order_after(*m.line, m.at) : m.line->wait(m.at);
}

void quiesce(int device) {
    const blocked_time counted;
    check(driver().streams->quiesce(device));
}

timeline::timeline(stream_handle handle, origin from, bool non_blocking)
    : handle_(handle), origin_(from), non_blocking_(non_blocking), id_(++timelines_made) {}

timeline::~timeline() {
    quietly_with_retry([&] {
        if (origin_ == origin::owned) check(driver().streams->destroy_stream(handle_));
    });
    quietly([&] { journal::note(stream_gone{facts()}); });
}

ticket timeline::latest() const {
    const std::scoped_lock held(mutex_);
    return closed() ? farewell_.load() : now();
}

ticket timeline::mark() {
    const std::scoped_lock held(mutex_);
    return record().covers;
}

timeline::marker timeline::covering(ticket t) {
    std::unique_lock held(mutex_);
    if (known_done(t)) return {t, nullptr};
    const auto found = std::ranges::lower_bound(markers_, t, {}, &marker::covers);
    if (found != markers_.end()) return *found;
    if (!capturing()) return record();

    // A capturing stream takes no event for the work from before its capture.
    const ticket all = ++issued_;
    held.unlock();
    quiesce(device());
    complete(all);
    return {all, nullptr};
}

const timeline::marker& timeline::record() {
    if (markers_.size() >= next_sweep_) {
        const marker middle = markers_[markers_.size() / 2];
        if (middle.event->done()) retire_through(middle.covers);
        next_sweep_ = markers_.size() + sweep_interval;
    }
    if (spare_.empty()) spare_.push_back(std::make_shared<native_event>(device()));
    event_ptr event = std::move(spare_.back());
    spare_.pop_back();
    const ticket covers = ++issued_;
    event->record(handle_);
    return markers_.emplace_back(marker{covers, std::move(event)});
}

void timeline::retire_through(ticket t) {
    if (!known_done(t)) completed_ = t;
    for (; !markers_.empty() && markers_.front().covers <= t; markers_.pop_front()) {
        // A thread may still be waiting on one, and must not find it recorded again.
        event_ptr& event = markers_.front().event;
        if (event.use_count() == 1 && spare_.size() < 2 * sweep_interval)
            spare_.push_back(std::move(event));
    }
    next_sweep_ = std::min(next_sweep_, markers_.size() + sweep_interval);
}

void timeline::complete(ticket t) {
    const std::scoped_lock held(mutex_);
    retire_through(t);
}

bool timeline::poll(ticket t) {
    if (known_done(t)) return true;
    const marker cover = covering(t);
    if (cover.event && !cover.event->done()) return false;
    complete(cover.covers);
    return true;
}

void timeline::wait(ticket t) {
    if (known_done(t)) return;
    const marker cover = covering(t);
    if (cover.event) cover.event->synchronize();
    complete(cover.covers);
}

void timeline::order_after(timeline& other, ticket t) {
    if (&other == this || other.known_done(t)) return;
    if (const event_ptr event = other.covering(t).event) order_after(*event);
}

void timeline::order_after(const native_event& uncaptured) {
    if (capturing()) return uncaptured.synchronize();
    check(driver().streams->wait_event(handle_, uncaptured.handle()));
}

void timeline::synchronize(wait_kind kind) {
    const ticket all = ++issued_;
    if (kind == wait_kind::and_default) {
        turn(handle_).event.synchronize();
    } else {
        const blocked_time counted;
        check(driver().streams->synchronize_stream(handle_));
    }
    complete(all);
}

bool timeline::idle(bool and_default) {
    const ticket all = ++issued_;
    bool result = false;
    if (and_default) {
        result = turn(handle_).event.done();
    } else {
        check(driver().streams->query_stream(handle_, result));
    }
    if (result) complete(all);
    return result;
}

void timeline::close() noexcept {
    const ticket last = [&] {
        const std::scoped_lock held(mutex_);
        return farewell_ = now();
    }();
    // From here on nothing may need the handle to wait for work that the user queued.
    if (weak_from_this().use_count() == 1 || quietly([&] { anchor(last); })) return;
    quietly([&] { quiesce(device()); });
    ++issued_;
    complete(last);
}

} // namespace ferry::detail
