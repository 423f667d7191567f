#include "memory/uses.hpp"

#include "streams/deferred_frees.hpp"

namespace ferry::inline FERRY_ABI::detail {

sequence_number stream_use::until(use_scope which) const {
    const bool ongoing = open || (declared && which == use_scope::for_life);
    return ongoing ? std::max(queued, stream->latest()) : queued;
}

bool stream_use::is_for(stream_state& other) {
    if (other.continues(*stream)) *this = {other.shared_from_this()};
    return &other == stream.get();
}

void stream_use::close() {
    queued = until(use_scope::since_last_wait);
    open = false;
}

stream_use& use_list::entry_for(stream_state& stream) {
    for (stream_use& u : uses_) {
        if (u.is_for(stream)) return u;
    }
    sweep(uses_, kept_by_sweep_, [](const stream_use& u) { return u.over(); });
    return uses_.emplace_back(stream_use{stream.shared_from_this()});
}

void use_list::note(stream_state& stream, sequence_number at) {
    const std::scoped_lock held(mutex_);
    stream_use& entry = entry_for(stream);
    entry.queued = std::max(entry.queued, at);
    set_busy(true);
}

void use_list::declare(stream_state& stream, bool open) {
    const std::scoped_lock held(mutex_);
    stream_use& entry = entry_for(stream);
    entry.declared = true;
    entry.open = entry.open || open;
    set_busy(true);
}

void use_list::inherit_declarations(const use_list& other) {
    const std::scoped_lock held(other.mutex_); // nobody else has seen this one yet
    for (const stream_use& u : other.uses_) {
        if (u.declared) entry_for(*u.stream).declared = true;
    }
}

void use_list::ready_after(stream_state& stream, sequence_number at) {
    const std::scoped_lock held(mutex_);
    ready_ = {stream.shared_from_this(), at};
    ready_on_ = stream.id();
    set_busy(true);
}

void use_list::ready_after_last_work(stream_state& stream) {
    if (!stream.capturing()) return ready_after(stream, stream.mark());
    // If it was ready on another stream before, then every stream needs an order now.
    ready_on_ = ready_.at == 0 || ready_on_ == stream.id() ? stream.id() : ~stream_id{0};
    capture_ = stream.capture_id();
    ready_in_capture_ = std::make_shared<native_event>(stream.handle());
}

void use_list::order_other_stream(stream_state& stream) {
    std::unique_lock held(mutex_);
    if (ready_in_capture_ && stream.capturing() && stream.capture_id() == capture_) [[unlikely]]
        driver().streams->wait_event(stream.handle(), ready_in_capture_->handle());
    if (ready_.at == 0 || ready_.stream.get() == &stream || ready_.stream->known_done(ready_.at))
        return;
    const stream_point ready = ready_;
    held.unlock();
    if (!ready.stream->query(ready.at)) stream.order_after(*ready.stream, ready.at);
}

std::vector<stream_point> use_list::outstanding(use_scope which) const {
    std::vector<stream_point> result;
    const auto add = [&](const std::shared_ptr<stream_state>& stream, sequence_number at) {
        if (at != 0 && !stream->known_done(at)) result.push_back({stream, at});
    };
    const std::scoped_lock held(mutex_);
    add(ready_.stream, ready_.at);
    for (const stream_use& u : uses_) add(u.stream, u.until(which));
    return result;
}

void use_list::wait(use_scope which) {
    if (which != use_scope::for_life && !std::atomic_ref(busy_).load(std::memory_order_acquire))
        return;
    come_after(outstanding(which), nullptr);
    const std::scoped_lock held(mutex_);
    // Another thread may have queued more meanwhile.
    std::erase_if(uses_, [](const stream_use& u) { return !u.declared && !u.busy(); });
    set_busy(std::ranges::any_of(uses_, &stream_use::busy));
}

void use_list::wait_and_close() {
    std::unique_lock held(mutex_);
    for (stream_use& u : uses_) u.close();
    held.unlock();
    wait(use_scope::since_last_wait);
}

void use_list::forget() noexcept {
    const std::scoped_lock held(mutex_);
    uses_.clear();
    ready_ = {};
    ready_in_capture_ = nullptr;
}

bool use_list::freeze_each(const stream_state* ordered) {
    if (ready_.at != 0 && ready_.stream.get() != ordered) note(*ready_.stream, ready_.at);
    ready_.at = 0;
    std::erase_if(uses_, [&](const stream_use& u) { return u.stream.get() == ordered; });
    for (stream_use& u : uses_) {
        u.queued = u.until(use_scope::for_life);
        u.open = u.declared = false;
        // Where none can be had, the stream's next event or wait covers the use.
        if (!deferred_free_queues::in_task()) u.stream->ensure_event(u.queued);
    }
    std::erase_if(uses_, [](const stream_use& u) { return !u.busy(); });
    return !uses_.empty();
}

void use_list::forget_capture(std::uint64_t capture) {
    for (stream_use& u : uses_) {
        if (u.open || !u.declared) continue;
        stream_state& on = *u.stream;
        // A stream that was closed in a capture has no last event.
        u.declared =
            on.closed() ? on.has_event(on.latest()) : !on.capturing() || on.capture_id() != capture;
    }
}

bool use_list::finished() {
    while (!uses_.empty() && uses_.back().over()) uses_.pop_back();
    return uses_.empty();
}

} // namespace ferry::inline FERRY_ABI::detail
