#include "streams/event.hpp"

#include "base/thresholds.hpp"
#include "runtime/observer.hpp"
#include "streams/device_streams.hpp"

namespace ferry::detail {

native_event::native_event(int device, bool timed)
    : handle_{ctx().streams[device].events.take(timed), device}, timed_(timed) {
    if (handle_.native == nullptr)
        check(driver().streams->create_event(device, timed, handle_.native));
}

native_event::~native_event() {
    if (ctx().forked || ctx().streams[handle_.device].events.insert(handle_.native, timed_)) return;
    retry_once([&] { check(driver().streams->destroy_event(handle_)); });
}

void native_event::record(stream_handle s) { check(driver().streams->record_event(handle_, s)); }

void native_event::synchronize() const {
    const blocking_scope blocked;
    check(driver().streams->synchronize_event(handle_));
}

bool native_event::done() const {
    bool result = false;
    check(driver().streams->query_event(handle_, result));
    return result;
}

double native_event::milliseconds_since(const native_event& start) const {
    double ms = 0;
    check(driver().streams->elapsed(start.handle_, handle_, ms));
    return ms;
}

event_ptr record_event(stream_handle s, bool timed) {
    auto event = std::make_shared<native_event>(s.device, timed);
    event->record(s);
    return event;
}

event_pool::event_pool(int device) : device_(device) {
    for (auto& events : idle_)
        events.reserve(threshold::max_idle_events); // so `insert` cannot throw
}

event_pool::~event_pool() {
    for (const auto& events : idle_) {
        for (void* const event : events) (void)driver().streams->destroy_event({event, device_});
    }
}

void* event_pool::take(bool timed) noexcept {
    const std::scoped_lock held(lock_);
    std::vector<void*>& events = idle_[timed ? 1 : 0];
    if (events.empty()) return nullptr;
    void* const event = events.back();
    events.pop_back();
    return event;
}

bool event_pool::insert(void* event, bool timed) noexcept {
    const std::scoped_lock held(lock_);
    std::vector<void*>& events = idle_[timed ? 1 : 0];
    if (events.size() == threshold::max_idle_events) return false;
    events.push_back(event);
    return true;
}

} // namespace ferry::detail
