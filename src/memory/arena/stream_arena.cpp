#include "memory/arena/stream_arena.hpp"

#include "memory/upstream.hpp"
#include "runtime/settings.hpp"
#include "streams/deferred_frees.hpp"

namespace ferry::inline FERRY_ABI::detail {

stream_arena::~stream_arena() {
    publish();
    all_.adjust(credit_, 0);
}

inline void stream_arena::count(std::size_t bytes) noexcept {
    in_use_ += bytes;
    most_unpublished_ = std::max(most_unpublished_, in_use_);
    const std::size_t band =
        std::max(in_use_ / threshold::unpublished_share, threshold::unpublished_bytes);
    if (in_use_ - published_ + band > 2 * band) publish();
}

void stream_arena::publish() noexcept {
    ctx().counters->add_in_use(space::device, device_, in_use_ - published_,
                               most_unpublished_ - in_use_);
    published_ = most_unpublished_ = in_use_;
}

block_ptr stream_arena::obtain(std::size_t bytes, unsigned tier) {
    return upstream_allocate_pooled(stream_.get(), device_, bytes, tier);
}

block_ptr stream_arena::allocate(std::size_t room, std::size_t bytes, bool exact) {
    lock held(lock_);
    block_ptr memory = split(room);
    if (!memory) [[unlikely]] {
        held.unlock();
        merge_all(pending_.take_finished(0, true));
        held.lock();
        memory = split(room);
        held.unlock();
        if (!memory) memory = allocate_anew(room, exact);
        if (!memory) return nullptr;
        held.lock();
    }
    count(bytes);
    held.unlock();
    if (!memory->home) memory->home = share(); // a spare record keeps it, until `close`
    memory->stream_ordered = true;
    memory->uses.reset(stream_);
    return memory;
}

void stream_arena::disown(block& memory) noexcept {
    memory.stream_ordered = false;
    const std::scoped_lock held(lock_);
    count(-memory.bytes);
    memory.range->whole->last_use = stream_->now();
}

void stream_arena::deallocate_in_order(block_ptr memory) {
    bool busy = !memory->uses.unused_but_by(stream_.get());
    const bool frozen = !busy || ignore_errors([&] { busy = memory->uses.freeze(stream_.get()); });
    if (busy || stream_->closed()) [[unlikely]] {
        disown(*memory);
        if (!frozen) return; // which waits for the device
        const std::shared_ptr<arena> self = shared_from_this();
        if (!busy) {
            merge_unused(memory.release());
            return rebalance(!deferred_free_queues::in_task(), true);
        }
        // So that whoever sees the block finish can also free its segment.
        const sequence_number last = stream_->now();
        if (!deferred_free_queues::in_task() && is_overfull(memory->reserved))
            stream_->ensure_event(last);
        const stream_id user = memory->uses.first_user();
        return deallocate(std::move(memory), user);
    }

    lock held(lock_);
    count(-memory->bytes);
    segment& whole = *memory->range->whole;
    whole.last_use = stream_->now();
    block* const record = merge(memory.release());
    bool has_excess = idle() > std::min(credit_, all_.limit());
    if (has_excess) {
        const clock::time_point now = clock::now();
        if (whole.first->is_idle_segment()) whole.idle_since = now;
        has_excess = now >= next_scan_ || is_mostly_idle() || credit_ > all_.limit();
    }
    if (record == nullptr && !has_excess) return;
    const std::shared_ptr<arena> self = shared_from_this(); // the record may hold the last
    held.unlock();
    discard(record);
    if (has_excess) rebalance(!deferred_free_queues::in_task(), false);
}

bool stream_arena::is_overfull(std::size_t more) {
    return stream_->closed() || pending_.bytes() + more > all_.limit() / threshold::pending_share;
}

bool stream_arena::may_release() { return !stream_->capturing(); }

void stream_arena::rebalance(bool on_stream, bool at_once) {
    lock held(lock_);
    // Asking for an eighth more keeps a growing arena on the fast path.
    all_.adjust(credit_, closed_ ? 0 : idle() * 9 / 8);
    if (idle() <= credit_) return;
    at_once = at_once || closed_ || is_mostly_idle();
    const clock::time_point now = clock::now();
    if (!at_once && now < next_scan_) return;
    next_scan_ = now + threshold::idle_scan_period;
    held.unlock();

    // In a capture a free would become part of the graph. Only an event can stand in for it.
    on_stream = on_stream && !stream_->capturing();
    // No later call will come for a closed stream's.
    const sequence_number covered =
        on_stream || stream_->closed() ? UINT64_MAX : stream_->covered();
    std::vector<block_ptr> excess;
    held.lock();
    evict(excess, credit_, [&](segment& unused) {
        return (at_once || has_expired(unused, now)) && unused.last_use <= covered;
    });
    held.unlock();
    give_back(excess, on_stream);
}

void stream_arena::release(std::vector<block_ptr>& segments) { give_back(segments, true); }

void stream_arena::give_back(std::vector<block_ptr>& segments, bool on_stream) {
    for (block_ptr& memory : std::exchange(segments, {})) {
        if (event_ptr freed = on_stream ? upstream_free_async(*memory, *stream_) : nullptr) {
            all_.note_frees(stream_->id(), std::move(freed));
            continue;
        }
        const sequence_number last = std::min(memory->as_segment()->last_use, stream_->now());
        // Nobody can begin a capture on a closed stream of ferry's.
        if (on_stream || (stream_->closed() && !stream_->is_borrowed()))
            stream_->ensure_event(last);
        memory->uses.note(*stream_, last);
        free_after_uses(std::move(memory), stream_->id());
    }
}

void stream_arena::before_synchronize() {
    merge_all(pending_.take_finished(0, true));
    rebalance(true, true);
}

void stream_arena::close() {
    lock held(lock_);
    closed_ = true;
    const std::vector<block*> records = std::exchange(spare_records_, {});
    held.unlock();
    for (block* const record : records) discard(record);
    ignore_errors([&] { before_synchronize(); });
    stream_->close();
    std::vector<block_ptr> unfinished;
    take_pending(unfinished);
    for (block_ptr& memory : unfinished) {
        const stream_id user = memory->uses.first_user();
        deallocate(std::move(memory), user);
    }
    release_excess();
}

std::shared_ptr<stream_arena> stream_arenas::make(std::shared_ptr<stream_state> stream) {
    auto made = std::make_shared<stream_arena>(std::move(stream), *this);
    const std::scoped_lock held(mutex_);
    sweep(members_, members_kept_, [](const auto& member) { return member.expired(); });
    members_.push_back(made);
    return made;
}

std::size_t stream_arenas::limit() const {
    return ctx().settings->idle_limit_or(default_limit_, space::device);
}

std::vector<std::shared_ptr<stream_arena>> stream_arenas::members() {
    std::vector<std::shared_ptr<stream_arena>> alive;
    const std::scoped_lock held(mutex_);
    for (const auto& member : members_) {
        if (auto one = member.lock()) alive.push_back(std::move(one));
    }
    return alive;
}

void stream_arenas::publish() {
    // What has been freed first, or it would count toward the peak beside what came after it.
    const auto all = members();
    for (const bool shrunk : {true, false}) {
        for (const auto& one : all) {
            const std::scoped_lock held(one->lock_);
            if (!shrunk || one->in_use_ <= one->published_) one->publish();
        }
    }
}

void stream_arenas::adjust(std::size_t& credit, std::size_t wanted) noexcept {
    constexpr std::size_t parts = threshold::kept_per_byte_left;
    const std::size_t total = limit();
    for (std::size_t all = granted_;;) {
        const std::size_t others = all - credit;
        const std::size_t mine =
            std::min(wanted, (total - std::min(total, others)) / (parts + 1) * parts);
        if (mine != credit && !granted_.compare_exchange_weak(all, others + mine)) continue;
        credit = mine;
        return;
    }
}

void stream_arenas::take_idle(std::vector<block_ptr>& out) {
    for (const auto& one : members()) {
        one->take_idle(out);
        const std::scoped_lock held(one->lock_);
        adjust(one->credit_, 0);
    }
}

void stream_arenas::note_frees(stream_id stream, event_ptr event) {
    const std::scoped_lock held(mutex_);
    sweep(frees_, frees_kept_,
          [](const auto& old) { return old.second->done() && (old.second->synchronize(), true); });
    frees_[stream] = std::move(event);
}

void stream_arenas::wait_for_frees() {
    std::unique_lock held(mutex_);
    const auto events = std::exchange(frees_, {});
    held.unlock();
    for (const auto& entry : events) entry.second->synchronize();
}

} // namespace ferry::inline FERRY_ABI::detail
