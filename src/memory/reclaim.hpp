#pragma once

#include "runtime/call.hpp"

#include <ferry/system.hpp>

namespace ferry::detail {

/// Returns all cached and pooled memory to the driver. Waits for the devices that hold any.
void reclaim_all();

memory_stats current_stats(space where);

/// All the memory that a space has; 0 where that is no limit.
std::size_t limit_of(space where, int device);

[[noreturn]] void throw_out_of_memory(space where, int device, std::size_t bytes);

/// Gives what `attempt` gives. If that is null or false, it reclaims and tries once more.
template <class Attempt>
auto insist(space where, int device, std::size_t bytes, const Attempt& attempt) {
    if (auto result = attempt()) return result;
    if (const std::size_t limit = limit_of(where, device); limit == 0 || bytes <= limit) {
        reclaim_all();
        if (auto result = attempt()) return result;
    }
    throw_out_of_memory(where, device, bytes);
}

} // namespace ferry::detail
