#include "streams/device_streams.hpp"

#include "streams/host_functions.hpp"

namespace ferry::detail {
namespace {

using origin = stream_state::origin;

stream_ops::identity identify(void* native) {
    stream_ops::identity who;
    if (native == nullptr) {
        who.handle.device = resolve_device(current_device);
    } else {
        require_native_streams("Pass a ferry::stream.");
        check(driver().streams->identify(native, who));
    }
    return who;
}

} // namespace

device_streams::device_streams(int device)
    : events(device), default_stream(std::make_shared<stream_state>(stream_handle{nullptr, device},
                                                                    origin::standard, false)) {}

stream_state& device_streams::private_stream() {
    const std::scoped_lock held(mutex_);
    if (!private_) private_ = create_stream(default_stream->device(), 0, true);
    return *private_;
}

stream_state& prepare_default_stream(stream_state& stream) {
    check(driver().streams->check_context());
    // Its next work comes after the blocking streams, and their next work after that.
    ctx().host_functions->follow(stream, ctx().host_functions->before(stream));
    return stream;
}

std::shared_ptr<stream_state> create_stream(int device, int priority, bool non_blocking) {
    stream_handle made{nullptr, resolve_device(device)};
    check(driver().streams->create_stream(made.device, priority, non_blocking, made.native));
    return std::make_shared<stream_state>(made, origin::owned, non_blocking);
}

std::shared_ptr<stream_state> borrow_stream(void* native) {
    const stream_ops::identity who = identify(native);
    if (who.per_thread) {
        fail(errc::misuse,
             "the per-thread handle names a different stream on each thread, so a "
             "span cannot keep it. Pass it to copy or fill, or make a ferry::stream.");
    }
    return std::make_shared<stream_state>(who.handle, origin::borrowed, who.non_blocking);
}

std::shared_ptr<stream_state> raw_stream(void* native) {
    const stream_ops::identity who = identify(native);
    if (who.handle.native == nullptr) return default_stream(who.handle.device).shared_from_this();
    return std::make_shared<stream_state>(who.handle, origin::raw, who.non_blocking);
}

void require_native_streams(std::string_view remedy) {
    if (driver().native_streams) return;
    fail(errc::backend, "the ", driver().name, " back end has no native streams. ", remedy);
}

} // namespace ferry::detail
