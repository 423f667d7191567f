#pragma once

#include "base/thresholds.hpp"

#include <thread>

namespace ferry::inline FERRY_ABI::detail {

/// For a thread that polls. It never yields, which on a busy host gives its core away for
/// milliseconds. It keeps the core for a short wait, and sleeps through a long one.
class backoff {
public:
    /// How long it has been since the first call, or the first after `reset`.
    [[nodiscard]] std::chrono::nanoseconds waited() {
        const auto now = std::chrono::steady_clock::now();
        if (since_ == never) since_ = now;
        return now - since_;
    }
    void wait() {
        if (waited() > threshold::spin_time) std::this_thread::sleep_for(threshold::poll_period);
    }
    void reset() noexcept { since_ = never; }

private:
    static constexpr std::chrono::steady_clock::time_point never{};
    std::chrono::steady_clock::time_point since_ = never;
};

} // namespace ferry::inline FERRY_ABI::detail
