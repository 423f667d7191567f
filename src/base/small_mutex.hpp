#pragma once

#include <ferry/space.hpp>

#include <atomic>

namespace ferry::inline FERRY_ABI::detail {

/// Four bytes, where std::mutex has forty, for what every span has one of.
class small_mutex {
public:
    void lock() noexcept {
        if (state_.exchange(taken, std::memory_order_acquire) == free) return;
        while (state_.exchange(awaited, std::memory_order_acquire) != free) state_.wait(awaited);
    }
    void unlock() noexcept {
        if (state_.exchange(free, std::memory_order_release) == awaited) state_.notify_one();
    }

private:
    static constexpr int free = 0;
    static constexpr int taken = 1;
    static constexpr int awaited = 2;
    std::atomic<int> state_ = free;
};

} // namespace ferry::inline FERRY_ABI::detail
