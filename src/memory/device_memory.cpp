#include "memory/device_memory.hpp"

#include "base/os.hpp"
#include "memory/upstream.hpp"
#include "streams/deferred_frees.hpp"
#include "streams/device_streams.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// None in a forked child.
std::vector<device_memory_state*> devices_in_use() {
    return driver_in_use() ? ctx().memory.made() : std::vector<device_memory_state*>();
}

} // namespace

device_memory_state::device_memory_state(int number)
    : device(number), capacity(driver().memory->capacity(number)), per_stream(capacity),
      pinned_scratch(space::pinned, number), device_scratch(space::device, number),
      shared_{std::make_shared<shared_arena>(space::pinned, number, physical_memory()),
              std::make_shared<shared_arena>(space::managed, number, capacity),
              std::make_shared<shared_arena>(space::device, number, capacity)} {}

void device_memory_state::trim() {
    const std::scoped_lock held(trimming_);
    // This stands for an event on each block's streams, which only their own calls may record.
    const auto wait_for = [&](const std::vector<block_ptr>& blocks) {
        if (!blocks.empty()) synchronize_device(device);
        for (const block_ptr& memory : blocks) {
            memory->uses.wait_passively(); // those on other devices
            memory->step(block_state::pending, block_state::cached);
        }
    };
    std::vector<block_ptr> pending;
    for (const auto& one : per_stream.members()) one->take_pending(pending);
    for (const auto& one : shared_) one->take_pending(pending);
    wait_for(pending);
    arena::merge_all(std::move(pending));

    std::vector<block_ptr> idle;
    per_stream.take_idle(idle);
    for (const auto& one : shared_) one->take_idle(idle);
    for (scratch_pool* pool : {&pinned_scratch, &device_scratch}) pool->evict_all(idle);
    wait_for(idle);
    idle.clear();
    if (!driver().pool) return;
    per_stream.wait_for_frees();
    private_stream(device).synchronize();
    driver().pool->pool_trim(device);
    ctx().counters->refresh_pool(device);
}

void trim_all() {
    // A host function would wait for its own stream.
    if (ctx().forked || in_host_function()) return;
    ctx().deferred_frees->wait_for_all();
    notify(&observer::trimming);
    for (device_memory_state* const each : devices_in_use()) each->trim();
}

memory_stats current_stats(space where) {
    for (device_memory_state* const each : devices_in_use()) {
        if (where != space::device) break;
        // If this fails, the last figure stands.
        succeeds([&] { ctx().counters->refresh_pool(each->device); });
        each->per_stream.publish();
    }
    return ctx().counters->read(where);
}

void reset_peak_stats(space where) {
    (void)current_stats(where);
    ctx().counters->reset_peaks(where);
}

} // namespace ferry::inline FERRY_ABI::detail
