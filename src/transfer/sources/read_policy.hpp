#pragma once

#include "base/thresholds.hpp"

#include <atomic>
#include <mutex>

namespace ferry::inline FERRY_ABI::detail {

/// Chooses between buffered and direct reads of one open file, by timing them.
///
/// The first reads are buffered. Only if they are too slow to have come from the page cache does it
/// try as many direct ones, and keep to the faster kind. Direct reads leave nothing in the cache.
/// But a file that is read again has its first bytes there, and so is then read buffered to its
/// end.
class read_policy {
public:
    [[nodiscard]] bool wants_direct(std::size_t bytes) const noexcept {
        return bytes >= threshold::min_direct_bytes && direct_;
    }

    void note(bool direct, std::size_t bytes, std::chrono::duration<double> time) {
        if (settled_ || bytes < threshold::min_direct_bytes) return;
        const std::scoped_lock held(mutex_);
        if (settled_ || direct != direct_) return; // it began before the last change
        bytes_ += bytes;
        time_ += time;
        if (bytes_ < threshold::read_trial_bytes) return;
        const double rate =
            static_cast<double>(std::exchange(bytes_, 0)) / std::exchange(time_, {}).count();
        if (!direct) buffered_rate_ = rate;
        direct_ = direct ? rate > buffered_rate_ : rate < threshold::cached_bytes_per_second;
        settled_ = direct || !direct_;
    }

    /// The file system has refused a direct read.
    void keep_buffered() {
        const std::scoped_lock held(mutex_);
        settled_ = true;
        direct_ = false;
    }

private:
    std::atomic<bool> direct_ = false;
    std::atomic<bool> settled_ = false;
    std::mutex mutex_;
    std::size_t bytes_ = 0;
    std::chrono::duration<double> time_{};
    double buffered_rate_ = 0; ///< Of one thread.
};

} // namespace ferry::inline FERRY_ABI::detail
