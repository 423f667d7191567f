#include "memory/reclaim.hpp"

#include "memory/counters.hpp"
#include "memory/quarantine.hpp"
#include "memory/ring.hpp"
#include "memory/shared_cache.hpp"
#include "memory/stream_cache.hpp"
#include "memory/supply.hpp"
#include "runtime/janitor.hpp"
#include "runtime/machine.hpp"
#include "runtime/streams.hpp"

namespace ferry::detail {

void reclaim_all() {
    // A host function would wait for its own stream.
    if (driver_lost_to_fork() || host_function_scope::active()) return;
    if (driver_in_use()) await_janitor();
    quarantine::flush();
    ring::free_idle();
    for (const int device : devices_in_use()) {
        for (const space where : {space::pinned, space::device, space::managed}) {
            shared_cache::of(where, device).flush();
        }
        stream_cache::flush_all(device);
        private_stream(device).synchronize(); // it frees for streams that are capturing
        refresh_pool(device, true);
    }
}

memory_stats current_stats(space where) {
    std::size_t pooled = 0;
    for (const int device : where == space::device ? devices_in_use() : std::vector<int>()) {
        quietly([&] { refresh_pool(device, false); }); // after a fault the last figure stands
        pooled += stream_cache::in_use_on(device);
    }
    memory_stats result = counters::of(where).read();
    result.in_use += pooled;
    return result;
}

std::size_t limit_of(space where, int device) {
    switch (where) {
    case space::device: return capacity_of(device);
    case space::pinned: return physical_memory();
    case space::managed: return physical_memory() + capacity_of(device);
    default: return physical_memory() + swap_space();
    }
}

void throw_out_of_memory(space where, int device, std::size_t bytes) {
    const memory_stats now = current_stats(where);
    throw out_of_memory(in_this_call(
        text("out of ", name_of(where), " memory",
             where == space::device ? text(" on device ", device) : "", ": asked for ", bytes,
             " bytes (", in_bytes{bytes}, "), with ", in_bytes{now.in_use}, " in use and ",
             in_bytes{now.reserved}, " reserved by ferry, of ", in_bytes{limit_of(where, device)},
             ". ferry::report() lists the live spans.")));
}

} // namespace ferry::detail
