#include "transfer/lanes.hpp"

#include "memory/supply.hpp"
#include "runtime/immortal.hpp"
#include "transfer/route.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

constexpr std::size_t lane_bytes = 2 * max_chunk_bytes;
constexpr std::size_t max_lanes = 128 * MiB / lane_bytes;

struct depot {
    depot() { idle.reserve(max_lanes); }

    std::mutex mutex;
    std::vector<block_ptr> idle;
    std::size_t existing = 0;
};

/// The lane that this thread had last. Its chunks may still be in this core's cache.
constinit thread_local const block* last_lane = nullptr;

} // namespace

lane::lane(int device) noexcept {
    auto& lanes = immortal<depot>();
    std::unique_lock held(lanes.mutex);
    if (!lanes.idle.empty()) {
        const auto mine = std::ranges::find(lanes.idle, last_lane, &block_ptr::get);
        if (mine != lanes.idle.end()) std::swap(*mine, lanes.idle.back());
        memory_ = std::move(lanes.idle.back());
        lanes.idle.pop_back();
    } else if (lanes.existing < max_lanes) {
        ++lanes.existing;
        held.unlock();
        quietly([&] { memory_ = supply(space::pinned, device, lane_bytes); });
        held.lock();
        if (!memory_) --lanes.existing;
    }
    last_lane = memory_.get();
}

lane::~lane() {
    if (!memory_) return;
    auto& lanes = immortal<depot>();
    const std::scoped_lock held(lanes.mutex);
    lanes.idle.push_back(std::move(memory_));
}

place lane::chunk(std::size_t which) const noexcept {
    return memory_->base + which * max_chunk_bytes;
}

void lane::free_idle() {
    auto& lanes = immortal<depot>();
    std::vector<block_ptr> freed;
    const std::scoped_lock held(lanes.mutex);
    std::ranges::move(lanes.idle, std::back_inserter(freed));
    lanes.existing -= freed.size();
    lanes.idle.clear();
}

} // namespace ferry::detail
