#include "memory/ring.hpp"

#include "memory/supply.hpp"
#include "runtime/immortal.hpp"

#include <algorithm>
#include <condition_variable>

namespace ferry::detail {
namespace {

constexpr std::size_t max_rings = 128 * MiB / ring::bytes;

struct depot {
    depot() { idle.reserve(max_rings); }

    std::mutex mutex;
    std::condition_variable returned;
    std::vector<block_ptr> idle;
    std::size_t out = 0;
};

} // namespace

ring::ring(int device, bool wait) noexcept {
    auto& rings = immortal<depot>();
    std::unique_lock held(rings.mutex);
    if (wait) rings.returned.wait(held, [&] { return rings.out < max_rings; });
    if (rings.out == max_rings) return;
    ++rings.out;
    if (!rings.idle.empty()) {
        memory_ = std::move(rings.idle.back());
        rings.idle.pop_back();
        return;
    }
    held.unlock();
    quietly([&] { memory_ = supply(space::pinned, device, bytes); });
    if (memory_) return;
    held.lock();
    --rings.out;
    rings.returned.notify_one();
}

ring::~ring() {
    if (!memory_) return;
    auto& rings = immortal<depot>();
    const std::scoped_lock held(rings.mutex);
    rings.idle.push_back(std::move(memory_));
    --rings.out;
    rings.returned.notify_one();
}

void ring::free_idle() {
    auto& rings = immortal<depot>();
    std::vector<block_ptr> freed;
    const std::scoped_lock held(rings.mutex);
    std::ranges::move(rings.idle, std::back_inserter(freed));
    rings.idle.clear();
}

} // namespace ferry::detail
