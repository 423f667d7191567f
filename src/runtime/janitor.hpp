#pragma once

#include "runtime/driver.hpp"
#include "runtime/host_function.hpp"

#include <functional>

namespace ferry::detail {

/// Runs a chore on the janitor, an ordinary thread that may call the driver and may block.
/// Chores run in order; one that throws is dropped.
void hand_to_janitor(std::function<void()> chore) noexcept;

/// Blocks until the chores handed over so far are done.
void await_janitor();

/// Runs clean-up that needs the driver wherever a destructor finds itself: now as a rule, on the
/// janitor from a host function, and never in a forked child.
template <class Chore> void clean_up(const Chore& chore) noexcept {
    if (driver_lost_to_fork()) return;
    if (host_function_scope::active()) {
        quietly([&] { hand_to_janitor(chore); });
    } else {
        quietly(chore);
    }
}

} // namespace ferry::detail
