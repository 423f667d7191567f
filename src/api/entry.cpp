#include "api/entry.hpp"

#include "diagnostics/diagnostics.hpp"
#include "runtime/driver.hpp"
#include "runtime/streams.hpp"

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

[[gnu::noinline]] void entry::end_carefully() noexcept {
    quietly([] { journal::note(call_ended{}); });
}

stream_link& link_of(const stream& s) {
    if (access::link(s) == nullptr) fail(errc::misuse, "the stream has been moved from.");
    driver(); // throws in a forked child
    return *access::link(s);
}

call_stream::call_stream(const stream_arg& s) {
    if (s.own != nullptr) line_ = line_of(*s.own);
    if (!s.is_raw) return;
    raw_ = raw_stream(s.raw);
    line_ = raw_.get();
}

} // namespace ferry::detail
