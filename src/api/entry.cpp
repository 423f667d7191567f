#include "api/entry.hpp"

#include "diagnostics/diagnostics.hpp"

namespace ferry::detail {

void entry::begin_carefully(bool allowed_in_host_function) {
    if (host_function_scope::active() && !allowed_in_host_function) {
        fail(errc::misuse, "a host function may read and drop owners, but must not call the "
                           "driver. Make this call before enqueue(), or after it.");
    }
    static const bool watched = start_diagnostics();
    plain_sailing_ = !watched;
    journal::note(call_began{});
}

void entry::end_carefully() noexcept {
    quietly([] { journal::note(call_ended{}); });
}

} // namespace ferry::detail
