#include "memory/cache/shared_cache.hpp"

#include "memory/upstream.hpp"
#include "runtime/settings.hpp"
#include "streams/deferred_frees.hpp"

namespace ferry::inline FERRY_ABI::detail {

std::size_t shared_cache::limit() const {
    return ctx().settings->idle_limit_or(default_limit_, where_);
}

block_ptr shared_cache::take(size_class wanted, stream_id stream) {
    const std::scoped_lock held(mutex_);
    if (block_ptr memory = cached_.take(wanted)) return memory;
    collect_completed(stream);
    // And other streams' in turn, which may never call again, up to the first that is still busy.
    while (!pending_.empty()) {
        const auto next = pending_.upper_bound(last_probed_);
        last_probed_ = (next != pending_.end() ? next : pending_.begin())->first;
        if (last_probed_ != stream) collect_completed(last_probed_);
        if (pending_.contains(last_probed_)) break;
    }
    return cached_.take(wanted);
}

block_ptr shared_cache::allocate(std::size_t bytes, stream_state& stream, bool exact) {
    bytes = upstream_size(where_, bytes); // or the block would go back into a larger class
    const bool cacheable = !exact && bytes <= size_class::largest;
    const size_class wanted(cacheable ? bytes : 1);
    block_ptr memory;
    while (cacheable && !(memory = take(wanted, stream.id())) && wait_if_far_ahead(stream)) {
    }
    if (!memory) memory = upstream_allocate(where_, device_, cacheable ? wanted.bytes : bytes);
    if (!memory) return nullptr;
    memory->cacheable = cacheable;
    memory->uses.reset();
    return memory;
}

bool shared_cache::wait_if_far_ahead(stream_state& stream) {
    std::unique_lock held(mutex_);
    const auto own = pending_.find(stream.id());
    if (own == pending_.end()) return false;
    const bool far_ahead =
        own->second.bytes >= std::min(threshold::max_pending_bytes, default_limit_);
    const auto uses = own->second.blocks.front()->uses.outstanding();
    held.unlock();
    // A block that a host function dropped has no events yet, and only this stream may get one now.
    const auto has_event = [&](const stream_point& p) {
        return p.stream.get() == &stream ? stream.ensure_event(p.at) : p.stream->has_event(p.at);
    };
    if (!std::ranges::all_of(uses, has_event) || !far_ahead) return false;
    wait_passively(uses);
    return true;
}

void shared_cache::deallocate(block_ptr memory, stream_id stream) {
    Expects(memory->is(block_state::pending) &&
            (memory->cacheable || memory->from == origin::pool));
    std::vector<stream_point> uses;
    if (!memory->uses.empty()) uses = memory->uses.outstanding();
    const std::scoped_lock held(mutex_);
    if (uses.empty()) {
        keep(std::move(memory));
    } else {
        pending_list& own = pending_[stream];
        const std::size_t size = own.blocks.emplace_back(std::move(memory))->reserved;
        own.bytes += size;
        pending_bytes_ += size;
    }
    if (cached_.bytes() + pending_bytes_ <= limit()) return;
    // Freeing waits for the device, which a pooled span's destructor must not.
    ctx().deferred_frees->add_blocking(stream, [this, uses = std::move(uses), stream] {
        wait_passively(uses);
        shrink(stream);
    });
}

/// A block that is too large to keep is the pool's, which takes it without waiting for the device.
void shared_cache::keep(block_ptr finished) {
    if (finished->cacheable) return cached_.insert(std::move(finished));
    finished->step(block_state::pending, block_state::cached);
}

void shared_cache::collect_completed(stream_id stream) {
    const auto found = pending_.find(stream);
    if (found == pending_.end()) return;
    auto& [blocks, bytes, probes] = found->second;
    // Blocks mostly finish in order. The roaming probe finds those behind a stalled one.
    for (const bool front : {true, false}) {
        if (!front && blocks.size() < 2) break;
        const std::size_t i = front ? 0 : 1 + probes++ % (blocks.size() - 1);
        while (i < blocks.size() && blocks[i]->uses.finished()) {
            bytes -= blocks[i]->reserved;
            pending_bytes_ -= blocks[i]->reserved;
            keep(std::move(blocks[i]));
            blocks.erase(blocks.begin() + static_cast<std::ptrdiff_t>(i));
        }
    }
    if (blocks.empty()) pending_.erase(found);
}

/// Blocks that are still in flight are not idle, so they push nothing out.
void shared_cache::shrink(stream_id stream) {
    std::unique_lock held(mutex_);
    for (collect_completed(stream); cached_.bytes() > limit(); held.lock()) {
        const block_ptr memory = cached_.evict();
        held.unlock();
    }
}

void shared_cache::evict_all(std::vector<block_ptr>& out) {
    const std::scoped_lock held(mutex_);
    cached_.evict_all(out);
    for (auto& entry : std::exchange(pending_, {}))
        std::ranges::move(entry.second.blocks, std::back_inserter(out));
    pending_bytes_ = 0;
}

} // namespace ferry::inline FERRY_ABI::detail
