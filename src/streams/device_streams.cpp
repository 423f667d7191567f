#include "streams/device_streams.hpp"

#include "streams/host_functions.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

using origin = stream_state::origin;

/// The driver clamps it. A memset is a kernel, and would otherwise wait for all of a full GPU's.
constexpr int highest_priority = -1000;

stream_info identify(void* native) {
    if (native == nullptr) return {{nullptr, resolve_device(current_device)}};
    require_native_streams("Pass a ferry::stream.");
    return driver().streams->identify(native);
}

} // namespace

native_event::native_event(int device, bool timed) : handle_{nullptr, device}, timed_(timed) {
    device_streams& pool = ctx().streams[device];
    if (const std::scoped_lock held(pool.events_lock_); !pool.idle_events_.at(timed).empty()) {
        handle_.native = pool.idle_events_.at(timed).back();
        pool.idle_events_.at(timed).pop_back();
    }
    if (handle_.native == nullptr) handle_.native = driver().streams->create_event(device, timed);
}

native_event::native_event(stream_handle s, bool timed) : native_event(s.device, timed) {
    driver().streams->record_event(handle_, s);
}

native_event::~native_event() {
    if (ctx().forked) return;
    retry_once([&] {
        device_streams& pool = ctx().streams[handle_.device];
        std::vector<void*>& idle = pool.idle_events_.at(timed_);
        if (const std::scoped_lock held(pool.events_lock_);
            reusable_ && idle.size() < threshold::max_idle_events)
            return idle.push_back(handle_.native);
        driver().streams->destroy_event(handle_);
    });
}

device_streams::device_streams(int device)
    : default_stream(
          std::make_shared<stream_state>(stream_info{{nullptr, device}}, origin::standard)) {}

device_streams::~device_streams() {
    const int device = std::exchange(default_stream, nullptr)->device();
    private_.reset(); // all give back their events
    for_lending_.clear();
    for (const auto& events : idle_events_) {
        for (void* const event : events)
            ignore_errors([&] { driver().streams->destroy_event({event, device}); });
    }
}

stream_state& device_streams::private_stream() {
    const std::scoped_lock held(mutex_);
    if (!private_) private_ = create_stream(default_stream->device(), highest_priority, true);
    return *private_;
}

std::shared_ptr<stream_state> device_streams::lend() {
    const std::scoped_lock held(mutex_);
    for (const auto& one : for_lending_) {
        if (one.use_count() == 1) return one;
    }
    return for_lending_.emplace_back(
        create_stream(default_stream->device(), highest_priority, true));
}

stream_state& prepare_default_stream(stream_state& stream) {
    driver().streams->check_context();
    stream.enter_gate();
    // Its next work comes after the blocking streams, and their next work after that.
    ctx().host_functions->follow(stream, ctx().host_functions->before(stream));
    return stream;
}

std::shared_ptr<stream_state> create_stream(int device, int priority, bool non_blocking) {
    device = resolve_device(device);
    const stream_handle made{driver().streams->create_stream(device, priority, non_blocking),
                             device};
    return std::make_shared<stream_state>(stream_info{made, non_blocking}, origin::owned);
}

std::shared_ptr<stream_state> borrow_stream(void* native) {
    const stream_info who = identify(native);
    if (who.per_thread) {
        fail(errc::misuse,
             "the per-thread handle names a different stream on each thread, so a "
             "span cannot keep it. Pass it to copy or fill, or make a ferry::stream.");
    }
    return std::make_shared<stream_state>(who, origin::borrowed);
}

std::shared_ptr<stream_state> raw_stream(void* native) {
    const stream_info who = identify(native);
    if (who.handle.native == nullptr) return default_stream(who.handle.device).shared_from_this();
    return std::make_shared<stream_state>(who, origin::raw);
}

void require_native_streams(std::string_view remedy) {
    if (driver().native_streams) return;
    fail(errc::backend, "the ", driver().name, " back end has no native streams. ", remedy);
}

} // namespace ferry::inline FERRY_ABI::detail
