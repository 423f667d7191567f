#pragma once

#include "runtime/driver.hpp"
#include "runtime/host_function.hpp"

#include <functional>

namespace ferry::detail {

/// Runs a chore on the janitor, an ordinary thread that may call the driver and may block.
/// Chores run in order; one that throws is dropped.
/// With `needs_user`, it uses something of the user's, such as an allocator or a borrowed stream.
void hand_to_janitor(std::function<void()> chore, bool needs_user = false) noexcept;

/// Blocks until the chores handed over so far are done.
void await_janitor();
/// The same if any of them needs something of the user's, which may go once this has returned.
void await_chores_that_need_user();

/// Runs clean-up that needs the driver wherever a destructor finds itself: now as a rule, on the
/// janitor from a host function, and never in a forked child.
template <class Chore> void clean_up(const Chore& chore, bool needs_user = false) noexcept {
    if (driver_lost_to_fork()) return;
    if (host_function_scope::active()) {
        quietly([&] { hand_to_janitor(chore, needs_user); });
    } else {
        quietly(chore);
    }
}

} // namespace ferry::detail
