#include "memory/cache/stream_cache.hpp"

#include "memory/upstream.hpp"
#include "runtime/settings.hpp"
#include "streams/deferred_frees.hpp"

namespace ferry::inline FERRY_ABI::detail {

block_ptr stream_cache::allocate(std::size_t room, std::size_t bytes, bool exact) {
    const bool cacheable =
        !exact &&
        room <= std::min(all_.limit() / threshold::largest_cached_share, size_class::largest);
    const size_class wanted(cacheable ? room : 1);
    std::unique_lock held(lock_);
    block_ptr memory = cacheable ? cached_.take(wanted) : nullptr;
    if (!memory) {
        held.unlock();
        if (cacheable) memory = all_.shared.take(wanted, stream_->id());
        if (!memory) memory = upstream_allocate_async(*stream_, cacheable ? wanted.bytes : room);
        if (!memory) return nullptr;
        memory->home = shared_from_this(); // a cached block keeps it; `close` breaks the cycle
        memory->cacheable = cacheable;
        memory->stream_ordered = true;
        held.lock();
    }
    in_use_ += bytes;
    held.unlock();
    memory->uses.reset(stream_);
    return memory;
}

void stream_cache::deallocate(block_ptr memory) {
    bool busy = !memory->uses.unused_but_by(stream_.get());
    const bool frozen = !busy || ignore_errors([&] { busy = memory->uses.freeze(stream_.get()); });
    const bool may_stay = !busy && memory->cacheable;
    const auto stays = [&](std::size_t no_longer_in_use) {
        const std::scoped_lock held(lock_);
        in_use_ -= no_longer_in_use;
        const bool fits =
            may_stay && cached_.bytes() + memory->reserved <= std::min(credit_, all_.limit());
        if (fits) cached_.insert(std::move(memory));
        return fits;
    };
    if (stays(memory->bytes) || !frozen) return;
    const std::shared_ptr<stream_cache> self = shared_from_this(); // the block may hold the last
    if (may_stay) rebalance(memory->reserved);
    if (!stays(0)) give_up(std::move(memory), busy);
}

void stream_cache::disown(block& memory) noexcept {
    memory.stream_ordered = false;
    const std::scoped_lock held(lock_);
    in_use_ -= memory.bytes;
}

void stream_cache::rebalance(std::size_t extra) {
    std::unique_lock held(lock_);
    // Asking for an eighth more keeps a growing cache on the fast path.
    all_.adjust(credit_, closed_ ? 0 : (cached_.bytes() + extra) * 9 / 8);
    for (; cached_.bytes() + (extra <= credit_ ? extra : 0) > credit_; held.lock()) {
        block_ptr memory = cached_.evict();
        held.unlock();
        memory->step(block_state::cached, block_state::pending);
        give_up(std::move(memory), false);
    }
}

void stream_cache::give_up(block_ptr memory, bool busy) {
    // In a capture the free would become part of the graph.
    if (!busy && memory->from == origin::pool && !deferred_free_queues::in_task()) {
        if (event_ptr freed = upstream_free_async(*memory, *stream_))
            return all_.note_frees(stream_->id(), std::move(freed));
    }
    memory->uses.note(*stream_, stream_->now());
    memory->uses.freeze();
    memory->stream_ordered = false;
    memory->home.reset();
    all_.shared.deallocate(std::move(memory), stream_->id());
}

void stream_cache::close() {
    std::unique_lock held(lock_);
    closed_ = true;
    held.unlock();
    // After a failure, each further try frees at least one more block.
    while (!ignore_errors([&] { rebalance(); })) {
    }
    stream_->close();
}

std::shared_ptr<stream_cache> stream_caches::make(std::shared_ptr<stream_state> stream) {
    auto cache = std::make_shared<stream_cache>(std::move(stream), *this);
    const std::scoped_lock held(mutex_);
    sweep(members_, members_kept_, [](const auto& member) { return member.expired(); });
    members_.push_back(cache);
    return cache;
}

std::size_t stream_caches::limit() const {
    return ctx().settings->idle_limit_or(default_limit_, space::device);
}

std::vector<std::shared_ptr<stream_cache>> stream_caches::members() {
    std::vector<std::shared_ptr<stream_cache>> alive;
    const std::scoped_lock held(mutex_);
    for (const auto& member : members_) {
        if (auto cache = member.lock()) alive.push_back(std::move(cache));
    }
    return alive;
}

std::size_t stream_caches::in_use() {
    std::size_t total = 0;
    for (const auto& cache : members()) {
        const std::scoped_lock held(cache->lock_);
        total += cache->in_use_;
    }
    return total;
}

void stream_caches::adjust(std::size_t& credit, std::size_t wanted) noexcept {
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

void stream_caches::note_frees(stream_id stream, event_ptr event) {
    const std::scoped_lock held(mutex_);
    sweep(frees_, frees_kept_,
          [](const auto& old) { return old.second->done() && (old.second->synchronize(), true); });
    frees_[stream] = std::move(event);
}

void stream_caches::wait_for_frees() {
    std::unique_lock held(mutex_);
    const auto events = std::exchange(frees_, {});
    held.unlock();
    for (const auto& entry : events) entry.second->synchronize();
}

void stream_caches::evict_all(std::vector<block_ptr>& out) {
    for (const auto& cache : members()) {
        const std::scoped_lock held(cache->lock_);
        cache->cached_.evict_all(out);
        adjust(cache->credit_, 0);
    }
}

} // namespace ferry::inline FERRY_ABI::detail
