#include "memory/device_memory.hpp"

#include "base/host.hpp"
#include "memory/upstream.hpp"
#include "runtime/settings.hpp"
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
    : device(number), capacity(driver().memory->capacity(number)), per_stream(capacity, device_),
      pinned_scratch(space::pinned, number), device_scratch(space::device, number),
      pinned_(space::pinned, number, physical_memory()), managed_(space::managed, number, capacity),
      device_(space::device, number, capacity) {}

void device_memory_state::trim() {
    const std::scoped_lock held(trimming_);
    std::vector<block_ptr> idle;
    per_stream.evict_all(idle);
    for (shared_cache* cache : {&pinned_, &managed_, &device_}) cache->evict_all(idle);
    for (scratch_pool* pool : {&pinned_scratch, &device_scratch}) pool->evict_all(idle);

    // This stands for an event on each cache's stream, which only that stream's calls may record.
    if (!idle.empty()) synchronize_device(device);
    for (block_ptr& memory : idle) {
        memory->uses.wait_passively(); // those on other devices
        if (memory->is(block_state::pending))
            memory->step(block_state::pending, block_state::cached);
        memory->home.reset();
        memory.reset();
    }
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
    if (where != space::device) return ctx().counters->read(where);
    std::size_t pooled = 0;
    for (device_memory_state* const each : devices_in_use()) {
        // If this fails, the last figure stands.
        succeeds([&] { ctx().counters->refresh_pool(each->device); });
        pooled += each->per_stream.in_use();
    }
    memory_stats result = ctx().counters->read(where);
    result.in_use += pooled;
    return result;
}

std::size_t largest_allocation(space where, int device) {
    switch (where) {
    case space::device:
        return std::min(ctx().memory[device].capacity, ctx().settings->memory_limit.load());
    case space::pinned: return physical_memory();
    case space::managed: return physical_memory() + ctx().memory[device].capacity;
    default: return physical_memory() + swap_space();
    }
}

void throw_out_of_memory(space where, int device, std::size_t bytes) {
    const memory_stats now = current_stats(where);
    const std::size_t limit = ctx().settings->memory_limit;
    const bool past_limit =
        where == space::device && ctx().counters->charged(device) + bytes > limit;
    throw out_of_memory(in_this_call(text(
        "out of ", name_of(where), " memory",
        where == space::device ? text(" on device ", device) : "", ": asked for ", bytes,
        " bytes (", in_bytes{bytes}, "), with ", in_bytes{now.in_use}, " in use and ",
        in_bytes{now.reserved}, " reserved by ferry, of ",
        past_limit ? text("the ", in_bytes{limit}, " that memory_limit (FERRY_MEMORY_LIMIT) allows")
                   : text(in_bytes{largest_allocation(where, device)}),
        ". ferry::report() lists the live spans.")));
}

} // namespace ferry::inline FERRY_ABI::detail
