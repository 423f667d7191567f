#include "memory/uses.hpp"

#include "streams/deferred_frees.hpp"

namespace ferry::inline FERRY_ABI::detail {

sequence_number stream_use::until() const {
    if (!declared) return queued;
    const bool only_recorded =
        capture != 0 && !deferred_free_queues::in_task() && stream->is_in_capture(capture);
    return only_recorded ? queued : std::max(queued, stream->latest());
}

bool stream_use::is_for(stream_state& other) {
    if (other.continues(*stream)) *this = {other.shared_from_this()};
    return &other == stream.get();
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

void use_list::declare(stream_state& stream, std::uint64_t capture) {
    const std::scoped_lock held(mutex_);
    entry_for(stream).declare(capture);
    set_busy(true);
}

void use_list::end_declaration(stream_state& stream) {
    const std::scoped_lock held(mutex_);
    for (stream_use& u : uses_) {
        if (u.stream.get() != &stream || !u.declared) continue;
        u.end_declaration();
        stream.ensure_event(u.queued); // so that a wait includes nothing later
    }
}

std::vector<std::shared_ptr<stream_state>> use_list::declared_streams() const {
    std::vector<std::shared_ptr<stream_state>> result;
    const std::scoped_lock held(mutex_);
    for (const stream_use& u : uses_) {
        if (u.declared) result.push_back(u.stream);
    }
    return result;
}

bool use_list::only_by(const stream_state& stream) const {
    const std::scoped_lock held(mutex_);
    return std::ranges::all_of(uses_,
                               [&](const stream_use& u) { return u.stream.get() == &stream; });
}

void use_list::inherit_declarations(const use_list& other) {
    for (const auto& stream : other.declared_streams()) declare(*stream, 0);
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
    // NOLINTNEXTLINE(modernize-make-unique): the event cannot move
    ready_in_capture_.reset(new captured_point{stream.capture_id(), native_event(stream.handle())});
    ready_in_capture_->event.never_reuse();
}

void use_list::order_other_stream(stream_state& stream) {
    std::unique_lock held(mutex_);
    if (ready_in_capture_ && stream.capture_id() == ready_in_capture_->capture) [[unlikely]]
        driver().streams->wait_event(stream.handle(), ready_in_capture_->event.handle());
    if (ready_.at == 0 || ready_.stream.get() == &stream || ready_.stream->known_done(ready_.at))
        return;
    const stream_point ready = ready_;
    held.unlock();
    if (!ready.stream->query(ready.at)) stream.order_after(*ready.stream, ready.at);
}

std::vector<stream_point> use_list::outstanding() const {
    std::vector<stream_point> result;
    const auto add = [&](const std::shared_ptr<stream_state>& stream, sequence_number at) {
        if (at != 0 && !stream->known_done(at)) result.push_back({stream, at});
    };
    const std::scoped_lock held(mutex_);
    add(ready_.stream, ready_.at);
    for (const stream_use& u : uses_) add(u.stream, u.until());
    return result;
}

void use_list::wait() {
    if (!std::atomic_ref(busy_).load(std::memory_order_acquire)) return;
    come_after(outstanding(), nullptr);
    const std::scoped_lock held(mutex_);
    // Another thread may have queued more meanwhile.
    std::erase_if(uses_, [](const stream_use& u) { return !u.busy(); });
    set_busy(!uses_.empty());
}

void use_list::forget() noexcept {
    const std::scoped_lock held(mutex_);
    uses_.clear();
    ready_ = {};
    ready_in_capture_ = nullptr;
}

bool use_list::freeze(const stream_state* ordered) {
    const std::scoped_lock held(mutex_); // a graph that keeps the block may be launched meanwhile
    if (ready_.at != 0 && ready_.stream.get() != ordered) {
        stream_use& entry = entry_for(*ready_.stream);
        entry.queued = std::max(entry.queued, ready_.at);
    }
    ready_.at = 0;
    std::erase_if(uses_, [&](const stream_use& u) { return u.stream.get() == ordered; });
    for (stream_use& u : uses_) {
        u.end_declaration();
        // Where none can be had, the stream's next event or wait covers the use.
        if (!deferred_free_queues::in_task()) u.stream->ensure_event(u.queued);
    }
    std::erase_if(uses_, [](const stream_use& u) { return !u.busy(); });
    return !uses_.empty();
}

bool use_list::finished() {
    while (!uses_.empty() && uses_.back().over()) uses_.pop_back();
    return uses_.empty();
}

} // namespace ferry::inline FERRY_ABI::detail
