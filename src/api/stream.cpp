#include "api/entry.hpp"
#include "memory/index.hpp"
#include "runtime/janitor.hpp"
#include "runtime/streams.hpp"

namespace ferry::inline FERRY_ABI {
namespace detail {

const stream no_stream = access::wrap(nullptr);

struct event_link {
    explicit event_link(const timeline& line)
        : native(line.device(), true), captured(line.capturing()) {}

    native_event native;
    bool captured; ///< Then it orders streams within the capture, and means nothing to the host.
};

namespace {

/// A lent block goes back on the janitor, and what lent it may be among the same captures. So they
/// are all destroyed there, in their order.
class task_with_captures final : public host_task {
public:
    explicit task_with_captures(std::unique_ptr<host_task> task) noexcept
        : task_(std::move(task)) {}
    ~task_with_captures() override {
        if (index::has_lent()) clean_up([task = task_.release()] { delete task; }, true);
    }
    void run() override { task_->run(); }

private:
    std::unique_ptr<host_task> task_;
};

stream_link* link_to(std::shared_ptr<timeline> line) {
    return new stream_link{stream_cache::make(std::move(line))};
}

timeline& uncaptured(const stream& s, std::string_view what) {
    timeline& line = *line_of(s);
    if (line.capturing()) refuse_capture(what, "Do it after the capture has ended.");
    return line;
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
        journal::note(event_gone{link});
    });
}

void event::synchronize(call_site site) const {
    const entry in("event::synchronize", site);
    if (link_ == nullptr) return;
    uncaptured(*link_).synchronize();
    journal::note(event_awaited{link_});
}

bool event::done(call_site site) const {
    const entry in("event::done", site);
    if (link_ == nullptr) return true;
    if (!uncaptured(*link_).done()) return false;
    journal::note(event_awaited{link_});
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
    link_ = link_to(create_stream(options));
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
            if (gone->closes) gone->cache->close();
        },
        link_->cache->line().is_borrowed());
}

native_stream stream::native(call_site site) const {
    const call in("stream::native", site);
    void* const handle = line_of(*this)->handle().native;
    require_native_streams("Run host code on the stream with enqueue().");
    return static_cast<native_stream>(handle);
}

int stream::device(call_site site) const {
    const call in("stream::device", site);
    return line_of(*this)->device();
}

void stream::synchronize(call_site site) const {
    const entry in("synchronize", site);
    timeline& line = uncaptured(*this, "waiting for the stream");
    line.synchronize();
    journal::note(stream_awaited{line.facts()});
    await_chores_that_need_user(); // those that the stream's host functions left
    link_->failures->rethrow_if_any();
}

bool stream::done(call_site site) const {
    const entry in("done", site);
    timeline& line = uncaptured(*this, "asking after the stream");
    if (!line.idle()) return false;
    journal::note(stream_awaited{line.facts()});
    return true;
}

event stream::record(call_site site) const {
    const entry in("record", site);
    timeline& line = *line_of(*this);
    event result;
    result.link_ = new event_link(line);
    result.link_->native.record(line.handle());
    journal::note(event_recorded{result.link_, line.facts()});
    return result;
}

void stream::wait(const event& point, call_site site) const {
    const entry in("wait", site);
    timeline& line = *line_of(*this);
    if (point.link_ == nullptr) return;
    if (point.link_->captured) {
        check(driver().streams->wait_event(line.handle(), point.link_->native.handle()));
    } else {
        line.order_after(point.link_->native);
    }
    const stream_facts facts = line.facts();
    journal::note(event_awaited{point.link_, &facts});
}

void stream::wait(const stream& other, call_site site) const { wait(other.record(site), site); }

void stream::adopt(host_task* task, bool owns_captures, call_site site) const {
    std::unique_ptr<host_task> owned(task);
    const entry in("enqueue", site);
    timeline& line = uncaptured(*this, "a host function, which runs only once,");
    if (owns_captures) owned = std::make_unique<task_with_captures>(std::move(owned));
    detail::enqueue(line, std::move(owned), link_->failures);
}

} // namespace ferry::inline FERRY_ABI
