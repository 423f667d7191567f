#include "memory/arena/shared_arena.hpp"

#include "memory/upstream.hpp"
#include "runtime/settings.hpp"
#include "streams/deferred_frees.hpp"

namespace ferry::inline FERRY_ABI::detail {

shared_arena::shared_arena(space where, int device, std::size_t space_bytes)
    : arena(where, device, threshold::min_shared_segment_bytes),
      default_limit_(
          std::min(threshold::shared_idle_bytes, space_bytes / threshold::shared_idle_share)),
      queue_(++ctx().streams_made) {}

std::size_t shared_arena::limit() const {
    return ctx().settings->idle_limit_or(default_limit_, where_);
}

block_ptr shared_arena::obtain(std::size_t bytes, unsigned /*tier*/) {
    return upstream_allocate(where_, device_, bytes);
}

block_ptr shared_arena::allocate(std::size_t bytes, stream_state& stream, bool exact) {
    const auto from_free_range = [&] {
        const std::scoped_lock held(lock_);
        return split(bytes);
    };
    block_ptr memory = from_free_range();
    if (!memory) {
        do {
            merge_all(pending_.take_finished(stream.id(), true));
        } while (!(memory = from_free_range()) && wait_if_far_ahead(stream));
        if (!memory) memory = allocate_anew(bytes, exact);
        release_excess();
    }
    if (memory) memory->uses.reset();
    return memory;
}

bool shared_arena::wait_if_far_ahead(stream_state& stream) {
    const auto [bytes, uses] = pending_.backlog_of(stream.id());
    // A block that a host function dropped has no events yet, and only this stream may get one now.
    const auto has_event = [&](const stream_point& p) {
        return p.stream.get() == &stream ? stream.ensure_event(p.at) : p.stream->has_event(p.at);
    };
    if (!std::ranges::all_of(uses, has_event) ||
        bytes < std::min(threshold::max_pending_bytes, default_limit_))
        return false;
    wait_passively(uses);
    return true;
}

bool shared_arena::is_overfull(std::size_t more) {
    const std::scoped_lock held(lock_);
    return idle() + pending_.bytes() + more > limit();
}

/// Freeing waits for the device, which a pooled span's destructor must not. And memory that a loop
/// drops at each turn must stay, so only what lies unused goes.
void shared_arena::release_excess() {
    if (const std::scoped_lock held(lock_); idle() <= limit() || std::exchange(releasing_, true))
        return;
    ctx().deferred_frees->add(queue_, [this, self = shared_from_this()] {
        while (release_expired() && ctx().deferred_frees->pause(threshold::idle_scan_period)) {
        }
        const std::scoped_lock held(lock_);
        releasing_ = false;
    });
}

/// True while too much is still idle.
bool shared_arena::release_expired() {
    std::vector<block_ptr> expired;
    lock held(lock_);
    evict(expired, limit(), [now = clock::now()](segment& idle) { return has_expired(idle, now); });
    held.unlock();
    expired.clear();
    held.lock();
    return idle() > limit();
}

} // namespace ferry::inline FERRY_ABI::detail
