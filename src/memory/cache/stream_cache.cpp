#include "memory/cache/stream_cache.hpp"

#include "memory/upstream.hpp"
#include "runtime/settings.hpp"
#include "streams/deferred_frees.hpp"

namespace ferry::detail {

block_ptr stream_cache::allocate(std::size_t room, std::size_t bytes, bool exact) {
    const bool cacheable =
        !exact &&
        room <= std::min(all_.limit() / threshold::largest_cached_share, size_class::largest);
    const size_class wanted(cacheable ? room : 1);
    const auto take = [&] {
        const std::scoped_lock held(lock_);
        block_ptr found = cached_.take(wanted);
        if (found) in_use_ += bytes;
        return found;
    };
    block_ptr memory = cacheable ? take() : nullptr;
    if (!memory && cacheable && pending_.bytes() != 0) {
        const std::scoped_lock outer(mutex_);
        pending_.collect_completed([&](block_ptr done) {
            const std::scoped_lock held(lock_);
            cached_.insert(std::move(done));
        });
        memory = take();
    }
    if (!memory) {
        memory = upstream_allocate_async(*stream_, cacheable ? wanted.bytes : room);
        if (!memory) return nullptr;
        memory->home = shared_from_this(); // a cached block keeps it; `close` breaks the cycle
        memory->cacheable = cacheable;
        const std::scoped_lock held(lock_);
        in_use_ += bytes;
    }
    memory->uses.reset(stream_);
    return memory;
}

void stream_cache::deallocate(block_ptr memory) {
    bool busy = true;
    const bool frozen = ignore_errors([&] { busy = memory->uses.freeze(stream_.get()); });
    const std::size_t size = memory->reserved;
    const auto fits = [&] {
        return memory->cacheable && cached_.bytes() + pending_.bytes() + size <= credit_;
    };
    {
        const std::scoped_lock held(lock_);
        in_use_ -= memory->bytes;
        if (!busy && fits() && credit_ <= all_.limit()) return cached_.insert(std::move(memory));
    }
    if (!frozen) return;

    const std::shared_ptr<stream_cache> self = shared_from_this(); // the block may hold the last
    rebalance(memory->cacheable ? size : 0);
    const std::scoped_lock outer(mutex_);
    std::unique_lock held(lock_);
    const bool stays = fits();
    if (stays && !busy) return cached_.insert(std::move(memory));
    held.unlock();
    if (stays) return pending_.insert(std::move(memory));
    free_async(std::move(memory));
}

void stream_cache::disown(const block& memory) noexcept {
    const std::scoped_lock held(lock_);
    in_use_ -= memory.bytes;
}

void stream_cache::rebalance(std::size_t extra) {
    const std::scoped_lock outer(mutex_);
    std::vector<block_ptr> leaving = std::exchange(behind_capture_, {});
    std::unique_lock held(lock_);
    const auto needed = [&] { return cached_.bytes() + pending_.bytes() + extra; };
    // Asking for an eighth more keeps a growing cache on the fast path.
    all_.adjust(credit_, closed_ ? 0 : needed() + needed() / 8);
    if (extra > credit_) extra = 0;
    while (needed() > credit_) {
        block_ptr memory = cached_.evict();
        held.unlock();
        leaving.push_back(memory ? std::move(memory) : pending_.evict());
        held.lock();
    }
    held.unlock();
    for (block_ptr& memory : leaving) free_async(std::move(memory));
}

void stream_cache::free_async(block_ptr memory) {
    if (upstream_free_async(memory, *stream_)) return all_.note_frees(*stream_);
    if (!closed_) return behind_capture_.push_back(std::move(memory));
    // No later call will come.
    ctx().deferred_frees->add(stream_->id(), [late = memory.release()] { upstream_free{}(late); });
}

void stream_cache::close() {
    std::unique_lock outer(mutex_);
    closed_ = true;
    outer.unlock();
    ignore_errors([&] { rebalance(); });
    stream_->close();
}

std::shared_ptr<stream_cache> stream_caches::make(std::shared_ptr<stream_state> stream) {
    auto cache = std::make_shared<stream_cache>(std::move(stream), *this);
    const std::scoped_lock held(mutex_);
    sweep(members_, members_kept_, [](const auto& member) { return member.expired(); });
    members_.push_back(cache);
    return cache;
}

std::size_t stream_caches::limit() const { return ctx().settings->idle_limit_or(default_limit_); }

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
    for (std::size_t all = granted_;;) {
        const std::size_t others = all - credit;
        const std::size_t mine =
            std::min(wanted, (limit() - std::min(limit(), others)) / (parts + 1) * parts);
        if (mine != credit && !granted_.compare_exchange_weak(all, others + mine)) continue;
        credit = mine;
        return;
    }
}

void stream_caches::note_frees(const stream_state& stream) {
    event_ptr event = record_event(stream.handle());
    const std::scoped_lock held(mutex_);
    sweep(frees_, frees_kept_,
          [](const auto& old) { return old.second->done() && (old.second->synchronize(), true); });
    frees_[stream.id()] = std::move(event);
}

void stream_caches::wait_for_frees() {
    std::unique_lock held(mutex_);
    const auto events = std::exchange(frees_, {});
    held.unlock();
    for (const auto& entry : events) entry.second->synchronize();
}

void stream_caches::evict_all(std::vector<block_ptr>& out) {
    for (const auto& cache : members()) {
        const std::scoped_lock outer(cache->mutex_);
        std::ranges::move(std::exchange(cache->behind_capture_, {}), std::back_inserter(out));
        detail::evict_all(cache->pending_, out);
        std::unique_lock held(cache->lock_);
        free_list taken = std::exchange(cache->cached_, {});
        adjust(cache->credit_, 0);
        held.unlock();
        detail::evict_all(taken, out);
    }
}

} // namespace ferry::detail
