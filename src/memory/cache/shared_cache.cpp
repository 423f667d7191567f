#include "memory/cache/shared_cache.hpp"

#include "memory/upstream.hpp"
#include "runtime/settings.hpp"
#include "streams/deferred_frees.hpp"

namespace ferry::detail {

shared_cache::shared_cache(space where, int device, std::size_t space_bytes)
    : where_(where), device_(device),
      default_limit_(
          std::min(threshold::shared_cache_bytes, space_bytes / threshold::shared_cache_share)) {}

std::size_t shared_cache::limit() const { return ctx().settings->idle_limit_or(default_limit_); }

block_ptr shared_cache::allocate(std::size_t bytes, stream_id stream, bool exact) {
    bytes = upstream_size(where_, bytes); // or the block would go back into a larger class
    const bool cacheable = !exact && bytes <= size_class::largest;
    const size_class wanted(cacheable ? bytes : 1);
    const auto take = [&] { return cacheable ? cached_.take(wanted) : nullptr; };

    std::unique_lock held(mutex_);
    block_ptr memory = take();
    while (!memory && !pending_.empty()) {
        collect_completed(stream);
        memory = take();
        const auto own = pending_.find(stream);
        if (memory || own == pending_.end() ||
            own->second.bytes() < std::min(threshold::max_pending_bytes, default_limit_))
            break;
        const std::vector<stream_point> uses =
            own->second.oldest().uses.outstanding(use_scope::for_life);
        held.unlock();
        for (const stream_point& use : uses) use.stream->wait_passively(use.at);
        held.lock();
    }
    held.unlock();
    if (!memory) memory = upstream_allocate(where_, device_, cacheable ? wanted.bytes : bytes);
    if (!memory) return nullptr;
    memory->cacheable = cacheable;
    memory->uses.reset();
    return memory;
}

void shared_cache::deallocate(block_ptr memory, stream_id stream) {
    std::vector<stream_point> uses = memory->uses.outstanding(use_scope::for_life);
    const std::scoped_lock held(mutex_);
    if (uses.empty()) {
        cached_.insert(std::move(memory));
    } else {
        const std::size_t size = memory->reserved;
        pending_[stream].insert(std::move(memory));
        pending_bytes_ += size;
    }
    // Freeing waits for the device, which a pooled span's destructor must not.
    if (cached_.bytes() + pending_bytes_ > limit())
        ctx().deferred_frees->add(stream,
                                  [this, uses = std::move(uses), stream] { shrink(uses, stream); });
}

/// Looks at the stream's own blocks, and at those of one other stream in turn.
void shared_cache::collect_completed(stream_id stream) {
    const auto collect = [&](auto list) {
        if (list == pending_.end()) return;
        list->second.collect_completed([&](block_ptr done) {
            pending_bytes_ -= done->reserved;
            cached_.insert(std::move(done));
        });
        if (list->second.bytes() == 0) pending_.erase(list);
    };
    collect(pending_.find(stream));
    auto other = pending_.upper_bound(last_probed_);
    if (other == pending_.end()) other = pending_.begin();
    if (other == pending_.end()) return;
    last_probed_ = other->first;
    if (other->first != stream) collect(other);
}

void shared_cache::shrink(gsl::span<const stream_point> after, stream_id stream) {
    for (const stream_point& use : after) use.stream->wait_passively(use.at);
    std::unique_lock held(mutex_);
    for (std::size_t lists = pending_.size(); lists != 0; --lists) collect_completed(stream);
    // Blocks that are still in flight are not idle, so they push nothing out.
    while (cached_.bytes() > limit()) {
        block_ptr memory = cached_.evict();
        held.unlock();
        memory.reset();
        held.lock();
    }
}

void shared_cache::evict_all(std::vector<block_ptr>& out) {
    const std::scoped_lock held(mutex_);
    detail::evict_all(cached_, out);
    for (auto& entry : pending_) detail::evict_all(entry.second, out);
    pending_.clear();
    pending_bytes_ = 0;
}

} // namespace ferry::detail
