#include "memory/arena/graph_arena.hpp"

#include "memory/upstream.hpp"

namespace ferry::inline FERRY_ABI::detail {

block_ptr graph_arena::allocate(std::size_t bytes, bool exact) {
    lock held(lock_);
    block_ptr memory = split(bytes);
    held.unlock();
    if (!memory) memory = allocate_anew(bytes, exact);
    if (memory) memory->uses.reset();
    return memory;
}

block_ptr graph_arena::obtain(std::size_t bytes, unsigned tier) {
    return upstream_allocate_pooled(nullptr, device_, bytes, tier);
}

void graph_arena::close() {
    lock held(lock_);
    closed_ = true;
    held.unlock();
    release_excess();
}

void graph_arena::release_excess() {
    if (const std::scoped_lock held(lock_); !closed_) return;
    std::vector<block_ptr> unused;
    take_idle(unused);
    for (block_ptr& memory : unused) free_after_uses(std::move(memory), 0);
}

} // namespace ferry::inline FERRY_ABI::detail
