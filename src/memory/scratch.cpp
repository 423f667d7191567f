#include "memory/scratch.hpp"

#include "memory/upstream.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

using threshold::scratch_classes;

std::size_t class_of(std::size_t bytes) {
    const auto* const found =
        std::ranges::lower_bound(scratch_classes, bytes, {}, &threshold::scratch_class::bytes);
    return static_cast<std::size_t>(found - scratch_classes.begin());
}

} // namespace

scratch_ptr scratch_pool::acquire(std::size_t bytes) {
    const std::size_t number = class_of(bytes);
    if (number == scratch_classes.size()) return nullptr;
    bin& mine = bins_[number];
    block_ptr memory;
    std::unique_lock held(mutex_);
    const auto found =
        std::ranges::find_if(mine.idle, [](const block_ptr& b) { return b->uses.finished(); });
    if (found != mine.idle.end()) {
        memory = std::move(*found);
        mine.idle.erase(found);
        memory->step(block_state::pending, block_state::cached);
    } else if (mine.count < scratch_classes[number].max_count) {
        ++mine.count;
        held.unlock();
        succeeds([&] {
            memory = upstream_allocate(where_, device_, scratch_classes[number].bytes, true);
        });
        held.lock();
        if (!memory) --mine.count;
    }
    if (!memory) return nullptr;
    memory->step(block_state::cached, block_state::live); // of no bytes to stats and report
    return {memory.release(), {this}};
}

void release_scratch::operator()(block* released) const noexcept {
    released->step(block_state::live, block_state::pending);
    block_ptr memory(released);
    const bool frozen = ignore_errors([&] { memory->uses.freeze(); });
    const std::scoped_lock held(pool->mutex_);
    scratch_pool::bin& mine = pool->bins_[class_of(memory->reserved)];
    if (!frozen || !ignore_errors([&] { mine.idle.push_back(std::move(memory)); })) --mine.count;
}

void scratch_pool::evict_all(std::vector<block_ptr>& out) {
    const std::scoped_lock held(mutex_);
    for (bin& each : bins_) {
        for (; !each.idle.empty(); each.idle.pop_back(), --each.count)
            out.push_back(std::move(each.idle.back()));
    }
}

} // namespace ferry::inline FERRY_ABI::detail
