#include "api/entry.hpp"
#include "memory/capture.hpp"
#include "memory/device_memory.hpp"
#include "streams/deferred_frees.hpp"

namespace ferry::inline FERRY_ABI {
namespace detail {

const stream no_stream = access::wrap(nullptr);

struct event_link {
    explicit event_link(const stream_state& s)
        : native(s.handle(), true), captured(s.capturing()), capture(captured ? s.capture_id() : 0),
          after(ctx().host_functions->before(s)) {}

    native_event native;
    bool captured; ///< Then it orders streams within the capture, and means nothing to the host.
    std::uint64_t capture;
    host_function_order::functions after;
};

namespace {

/// An owner's free is deferred, and its allocator or the memory that it pins may be among the same
/// captures. So all the captures are destroyed there, in their order.
class task_with_captures final : public host_task {
public:
    explicit task_with_captures(std::unique_ptr<host_task> task) noexcept
        : task_(std::move(task)) {}
    ~task_with_captures() override {
        clean_up([task = task_.release()] { delete task; }, true);
    }
    void run() override { task_->run(); }

private:
    std::unique_ptr<host_task> task_;
};

stream_link* link_to(std::shared_ptr<stream_state> state) {
    stream_arenas& arenas = ctx().memory[state->device()].per_stream;
    return new stream_link{arenas.make(std::move(state))};
}

/// For the calls that queue nothing.
const stream_state& peek(const stream& s) {
    return access::link(s) != nullptr && !ctx().forked ? access::link(s)->arena->stream()
                                                       : *state_of(s);
}

stream_state& uncaptured(const stream& s, std::string_view what) {
    stream_state& state = *state_of(s);
    if (state.capturing()) refuse_capture(what, "Do it after the capture has ended.");
    return state;
}

void join_capture(stream_state& stream, const event_link& point) {
    if (stream.is_default()) refuse_capture("the default stream", "Use a ferry::stream.");
    const auto join = [&] { driver().streams->wait_event(stream.handle(), point.native.handle()); };
    const auto capture = ctx().captures->find(point.capture);
    capture ? capture->add_stream(stream, join) : join();
}

const native_event& uncaptured(const event_link& point) {
    if (point.captured)
        refuse_capture("a host's look at an event", "Record it outside the capture.");
    return point.native;
}

} // namespace
} // namespace detail

using namespace detail;

event::~event() {
    if (link_ == nullptr) return;
    clean_up([link = link_] {
        const std::unique_ptr<event_link> gone(link);
        notify(&observer::event_destroyed, link);
    });
}

void event::synchronize(call_site site) const {
    const entry in("event::synchronize", site);
    if (link_ == nullptr) return;
    uncaptured(*link_).synchronize();
    notify(&observer::event_awaited, link_, nullptr);
}

bool event::done(call_site site) const {
    const entry in("event::done", site);
    if (link_ == nullptr) return true;
    if (!uncaptured(*link_).done()) return false;
    notify(&observer::event_awaited, link_, nullptr);
    return true;
}

double elapsed(const event& start, const event& stop, call_site site) {
    const entry in("elapsed", site);
    const event_link* const from = access::link(start);
    const event_link* const to = access::link(stop);
    if (from == nullptr || to == nullptr)
        fail(errc::misuse, "an event is empty. Use stream::record().");
    if (from->native.handle().device != to->native.handle().device) {
        fail(errc::misuse, "the events are on different devices, whose clocks are unrelated.");
    }
    start.synchronize(site);
    stop.synchronize(site);
    return to->native.milliseconds_since(from->native);
}

stream::stream(stream_options options, call_site site) : link_(nullptr) {
    const entry in("stream", site);
    link_ = link_to(create_stream(options.device, options.priority, options.non_blocking));
}

stream stream::borrow(native_stream handle, call_site site) {
    const entry in("stream::borrow", site);
    return stream(link_to(borrow_stream(handle)));
}

stream::~stream() {
    if (link_ == nullptr) return;
    clean_up(
        [link = link_] {
            const std::unique_ptr<stream_link> gone(link);
            if (gone->closes) gone->arena->close();
        },
        link_->arena->stream().is_borrowed());
}

native_stream stream::native(call_site site) const {
    const call in("stream::native", site);
    void* const handle = peek(*this).handle().native;
    require_native_streams("Run host code on the stream with enqueue().");
    return static_cast<native_stream>(handle);
}

int stream::device(call_site site) const {
    const call in("stream::device", site);
    return peek(*this).device();
}

void stream::synchronize(call_site site) const {
    const entry in("synchronize", site);
    stream_state& state = uncaptured(*this, "waiting for the stream");
    link_->arena->before_synchronize();
    state.synchronize();
    notify(&observer::stream_awaited, state);
    ctx().deferred_frees->wait_for_user(state.id()); // those that the stream's host functions left
    link_->host_functions->rethrow();
}

bool stream::done(call_site site) const {
    const entry in("done", site);
    stream_state& state = uncaptured(*this, "asking after the stream");
    if (!state.idle()) return false;
    notify(&observer::stream_awaited, state);
    return true;
}

event stream::record(call_site site) const {
    const entry in("record", site);
    stream_state& state = *state_of(*this);
    event result;
    result.link_ = new event_link(state);
    if (result.link_->captured) result.link_->native.never_reuse();
    // So that the capture's other streams know which one it began on.
    if (result.link_->captured) ctx().captures->origin_of(state);
    notify(&observer::event_recorded, result.link_, state);
    return result;
}

void stream::wait(const event& point, call_site site) const {
    const entry in("wait", site);
    stream_state& state = home_of(*this)->stream();
    if (point.link_ == nullptr) return;
    if (point.link_->captured) {
        join_capture(state, *point.link_);
    } else {
        state.enter_gate();
        state.order_after(point.link_->native);
    }
    ctx().host_functions->follow(state, point.link_->after);
    const bool host_waited = observed() && !point.link_->captured && state.capturing();
    notify(&observer::event_awaited, point.link_, host_waited ? nullptr : &state);
}

void stream::wait(const stream& other, call_site site) const { wait(other.record(site), site); }

void stream::adopt(host_task* task, bool owns_captures, call_site site) const {
    std::unique_ptr<host_task> owned(task);
    const entry in("enqueue", site);
    stream_state& state = uncaptured(*this, "a host function, which runs only once,");
    if (owns_captures) owned = std::make_unique<task_with_captures>(std::move(owned));
    link_->host_functions->enqueue(state, std::move(owned));
    if (owns_captures) succeeds([&] { state.mark(); }); // for what earlier ones dropped
}

} // namespace ferry::inline FERRY_ABI
