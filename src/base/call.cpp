#include "base/call.hpp"

#include "base/spin_lock.hpp"

namespace ferry::inline FERRY_ABI::detail {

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

} // namespace ferry::inline FERRY_ABI::detail
