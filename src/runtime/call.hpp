#pragma once

#include "backend/backend.hpp"
#include "runtime/text.hpp"

#include <ferry/error.hpp>

#include <chrono>

namespace ferry::detail {

using seconds = std::chrono::duration<double>;

/// One call by the user, for as long as it runs. Errors raised at any depth name it.
class call {
public:
    call(const char* what, call_site where) noexcept
        : name(what), site(where), outer_(std::exchange(current_, this)) {}
    call(const call&) = delete;
    call& operator=(const call&) = delete;
    ~call() { current_ = outer_; }

    /// This thread's innermost call; null in a destructor.
    [[nodiscard]] static call* current() noexcept { return current_; }

    const char* name;
    call_site site;
    int device = current_device; ///< Of the span being made, for its allocator.
    seconds blocked{};           ///< Spent waiting for the device. Counted only for the profile.

private:
    static constinit inline thread_local call* current_ = nullptr;
    call* outer_;
};

/// "main.cpp:12: copy: " followed by the message.
std::string in_this_call(const std::string& message);

[[noreturn, gnu::cold]] void raise(errc code, const std::string& message);
[[noreturn, gnu::cold]] void raise(const status& failed);

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(errc code, const Parts&... parts) {
    raise(code, text(parts...));
}

[[noreturn, gnu::cold]] void refuse_capture(std::string_view what, std::string_view remedy);

inline void check(const status& result) {
    if (!result.ok()) raise(result);
}

/// False if memory ran out; throws on any other failure.
inline bool granted(const status& result) {
    if (result.code != outcome::out_of_memory) check(result);
    return result.ok();
}

/// For destructors, which have nobody to tell. True if the action did not throw.
template <class Action> bool quietly(const Action& action) noexcept {
    try {
        action();
        return true;
    } catch (...) {
        return false;
    }
}

/// For giving something back to the driver, whose refusal may pass.
template <class Action> void quietly_with_retry(const Action& action) noexcept {
    if (!quietly(action)) quietly(action);
}

} // namespace ferry::detail
