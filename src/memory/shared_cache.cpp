#include "memory/shared_cache.hpp"

#include "memory/supply.hpp"
#include "runtime/janitor.hpp"
#include "runtime/machine.hpp"

namespace ferry::detail {
namespace {

/// Idle blocks are kept up to a sixteenth of the memory, and at most this much.
constexpr std::size_t most_ready_bytes = GiB;
/// Five milliseconds of the fastest bus: enough to keep it busy while the host runs ahead.
constexpr std::size_t most_pending_bytes = 256 * MiB;

struct caches {
    explicit caches(int device)
        : pinned(space::pinned, device), plain_device(space::device, device),
          managed(space::managed, device) {}

    shared_cache pinned;
    shared_cache plain_device;
    shared_cache managed;
};

} // namespace

shared_cache& shared_cache::of(space where, int device) {
    auto& all = per_device<caches>(device);
    if (where == space::pinned) return all.pinned;
    return where == space::managed ? all.managed : all.plain_device;
}

shared_cache::shared_cache(space where, int device)
    : where_(where), device_(device),
      ready_limit_(
          std::min(most_ready_bytes,
                   (where == space::pinned ? physical_memory() : capacity_of(device)) / 16)),
      pending_limit_(std::min(most_pending_bytes, ready_limit_)) {}

block_ptr shared_cache::take(std::size_t bytes) {
    bytes = supplied_size(where_, bytes); // or the block would go back into a larger class
    const bool cacheable = bytes <= size_class::largest;
    const size_class wanted(cacheable ? bytes : 1);
    if (cacheable) bytes = wanted.bytes;

    std::unique_lock held(mutex_);
    block_ptr memory = cacheable ? shelf_.take(wanted) : nullptr;
    while (!memory && shelf_.parked_bytes() != 0) {
        shelf_.reap();
        if (cacheable) memory = shelf_.take(wanted);
        if (memory || shelf_.parked_bytes() < pending_limit_) break;
        await_oldest(held);
        if (cacheable) memory = shelf_.take(wanted);
    }
    held.unlock();
    return hand_over(std::move(memory), bytes);
}

block_ptr shared_cache::hand_over(block_ptr found, std::size_t bytes) const {
    block_ptr memory = found ? std::move(found) : supply(where_, device_, bytes);
    if (!memory) return nullptr;
    memory->recycled = bytes <= size_class::largest;
    memory->uses.clear();
    return memory;
}

void shared_cache::give(block_ptr memory, bool busy) {
    const std::scoped_lock held(mutex_);
    shelf_.store(std::move(memory), busy);
    if (shelf_.bytes() <= ready_limit_ || std::exchange(tidying_, true)) return;
    // Freeing waits for the device, which a pooled span's destructor must not.
    hand_to_janitor([this] {
        std::unique_lock mine(mutex_);
        tidying_ = false;
        mine.unlock();
        shrink_to(ready_limit_);
    });
}

void shared_cache::flush() { shrink_to(0); }

void shared_cache::await_oldest(std::unique_lock<std::mutex>& held) {
    const std::vector<moment> uses = shelf_.oldest_uses();
    held.unlock();
    come_after(uses, nullptr);
    held.lock();
    shelf_.reap();
}

void shared_cache::shrink_to(std::size_t bytes) {
    std::unique_lock held(mutex_);
    while (shelf_.bytes() > bytes) {
        if (block_ptr memory = shelf_.evict_ready()) {
            held.unlock();
            memory.reset();
            held.lock();
        } else {
            await_oldest(held);
        }
    }
}

} // namespace ferry::detail
