#include "runtime/native_event.hpp"

#include "runtime/driver.hpp"
#include "runtime/journal.hpp"
#include "runtime/spin_lock.hpp"

#include <array>

namespace ferry::detail {
namespace {

constexpr std::size_t max_idle_events = 1024;

struct event_pool {
    explicit event_pool(int /*device*/) {
        for (auto& events : idle) events.reserve(max_idle_events); // so a destructor cannot throw
    }
    std::vector<void*>& of(bool timed) { return idle[timed ? 1 : 0]; }

    spin_lock mutex;
    std::array<std::vector<void*>, 2> idle;
};

} // namespace

native_event::native_event(int device, bool timed) : handle_{nullptr, device}, timed_(timed) {
    auto& pool = per_device<event_pool>(device);
    if (const std::scoped_lock held(pool.mutex); !pool.of(timed).empty()) {
        handle_.native = pool.of(timed).back();
        pool.of(timed).pop_back();
        return;
    }
    check(driver().streams->create_event(device, timed, handle_.native));
}

native_event::~native_event() {
    quietly_with_retry([&] {
        stream_ops& streams = *driver().streams;
        auto& pool = per_device<event_pool>(handle_.device);
        if (const std::scoped_lock held(pool.mutex); pool.of(timed_).size() < max_idle_events) {
            return pool.of(timed_).push_back(handle_.native);
        }
        check(streams.destroy_event(handle_));
    });
}

void native_event::record(stream_handle s) { check(driver().streams->record_event(handle_, s)); }

void native_event::synchronize() const {
    const blocked_time counted;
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

} // namespace ferry::detail
