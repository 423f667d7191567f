#pragma once

// The call that a thread is in, and how its errors reach the user.

#include "base/text.hpp"

#include <ferry/error.hpp>

#include <array>

namespace ferry::inline FERRY_ABI::detail {

class capture_gate;

/// One call by the user, for as long as it runs. Errors raised at any depth name it.
class call {
public:
    call(const char* what, call_site where) noexcept
        : name(what), site(where), outer_(std::exchange(current_, this)) {}
    call(call&&) = delete;
    ~call() { current_ = outer_; }

    /// This thread's innermost call; null in a destructor.
    [[nodiscard]] static call* current() noexcept { return current_; }

    /// Whether a signal handler has broken into this thread's copy, and is running `exit`. The
    /// copy may hold any lock, ferry's or the driver's, so nothing may be freed or waited for.
    [[nodiscard]] static bool interrupted() noexcept {
        return current_ != nullptr && current_->is_transfer;
    }

    [[nodiscard]] const call* outer() const noexcept { return outer_; }

    const char* name;
    call_site site;
    int device = current_device;          ///< Of the span being made, for its allocator.
    std::array<capture_gate*, 2> gates{}; ///< That it is inside: its stream's, and the default's.
    bool has_fallback = false; ///< If memory is short it will ask for less, so none is reclaimed.
    bool is_transfer = false;  ///< A copy or a fill, within which no owner is ever destroyed.

private:
    static constinit thread_local call* current_;
    call* outer_;
};

/// "main.cpp:12: copy: " followed by the message.
std::string in_this_call(const std::string& message);

[[noreturn, gnu::cold]] void raise(errc code, const std::string& message);

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(errc code, const Parts&... parts) {
    raise(code, text(parts...));
}

[[noreturn, gnu::cold]] void refuse_capture(std::string_view what, std::string_view remedy);

/// False if memory ran out; throws on any other failure.
template <class Action> bool fits_in_memory(const Action& action) try {
    action();
    return true;
} catch (const std::bad_alloc&) {
    return false;
}

/// For an action whose failure the caller has an answer to. True if it did not throw.
template <class Action> bool succeeds(const Action& action) noexcept try {
    action();
    return true;
} catch (...) {
    return false;
}

} // namespace ferry::inline FERRY_ABI::detail
