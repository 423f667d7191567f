#pragma once

#include "runtime/call.hpp"

#include <ferry/system.hpp>

namespace ferry::detail {

/// Returns all cached and pooled memory to the driver. Waits for the devices that hold any.
void reclaim_all();

memory_stats current_stats(space where);

/// The most that one allocation in a space could be.
std::size_t limit_of(space where, int device);

[[noreturn]] void throw_out_of_memory(space where, int device, std::size_t bytes);

/// Gives what `attempt` gives. If that is null or false, it reclaims and tries once more.
template <class Attempt>
auto insist(space where, int device, std::size_t bytes, const Attempt& attempt) {
    if (auto result = attempt()) return result;
    if (bytes <= limit_of(where, device)) {
        reclaim_all();
        if (auto result = attempt()) return result;
    }
    throw_out_of_memory(where, device, bytes);
}

} // namespace ferry::detail
