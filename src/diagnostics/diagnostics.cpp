#include "diagnostics/diagnostics.hpp"

#include "runtime/driver.hpp"
#include "runtime/settings.hpp"

#include <cstdio>

namespace ferry::detail {
namespace {

constinit std::atomic<bool> checking = false;
constinit std::atomic<bool> profiling = false;

/// Runs after the destructors of static objects, so a global span is not taken for a leak.
[[gnu::destructor(101)]] void report_at_exit() {
    if (driver_lost_to_fork()) return;
    quietly([] {
        if (profiling) tell_user(profile_table());
        const std::string leaks = checking ? live_spans() : "";
        if (!leaks.empty()) {
            tell_user("ferry: these spans were never destroyed. Give each an owner that goes out "
                      "of scope, or call reset().\n" +
                      leaks);
        }
    });
}

} // namespace

void tell_user(const std::string& message) noexcept { (void)std::fputs(message.c_str(), stderr); }

bool start_diagnostics() {
    const settings& asked = current_settings();
    if (asked.check) {
        journal::subscribe(check_order);
        journal::subscribe(check_contents);
    }
    if (asked.profile) journal::subscribe(add_to_profile);
    checking = asked.check;
    profiling = asked.profile;
    return journal::open();
}

} // namespace ferry::detail
