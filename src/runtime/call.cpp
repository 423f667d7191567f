#include "runtime/call.hpp"

#include "base/spin_lock.hpp"
#include "runtime/observer.hpp"

namespace ferry::detail {

constinit thread_local call* call::current_ = nullptr;
constinit thread_local int spin_lock::held_ = 0;

std::string in_this_call(const std::string& message) {
    const call* const now = call::current();
    return now == nullptr ? "ferry: " + message : text(now->site, ": ", now->name, ": ", message);
}

void raise(errc code, const std::string& message) { throw error(code, in_this_call(message)); }

void refuse_capture(std::string_view what, std::string_view remedy) {
    fail(errc::capture, what, " cannot be part of a graph capture, which is still valid. ", remedy);
}

void raise(const status& failed) {
    switch (failed.code) {
    case outcome::out_of_memory:
        throw out_of_memory(in_this_call(text("out of memory in ", failed.call, '.')));
    case outcome::no_device:
        fail(errc::no_device, "no usable GPU (", failed.call, ": ", failed.reason,
             "). To run without one, set FERRY_BACKEND=cpu or call ferry::use_backend(\"cpu\").");
    case outcome::device_fault:
        fail(errc::device_fault, "the device faulted (", failed.call, ": ", failed.reason,
             "), and this process cannot use it again. The cause may be an earlier kernel: "
             "FERRY_SYNC=1 narrows it down, and compute-sanitizer names it.");
    case outcome::capture:
        fail(errc::capture, failed.call, " failed in a graph capture: ", failed.reason, '.');
    case outcome::foreign_context:
        fail(
            errc::misuse,
            "ferry works in each device's primary context, and this stream belongs to "
            "another context, from cuCtxCreate or a green one. While such a context is current, so "
            "does the default stream. Pass a ferry::stream, or call cudaSetDevice first.");
    case outcome::unsupported:
        fail(errc::backend, "this back end or device does not support ", failed.call, '.');
    default: fail(errc::backend, failed.call, " failed: ", failed.reason, '.');
    }
}

void count_ignored_error() noexcept {
    if (ctx().exiting) return;
    succeeds([] {
        try {
            throw;
        } catch (const std::exception& e) {
            notify(&observer::error_ignored, e.what());
        } catch (...) {
            notify(&observer::error_ignored, "an exception of an unknown type");
        }
    });
}

} // namespace ferry::detail
