#pragma once

#include <ferry/detail/config.hpp>

#include <atomic>
#include <thread>

namespace ferry::detail {

/// For a lock that one thread nearly always has to itself. It costs one atomic instruction, where
/// std::mutex costs two and two calls, which a small copy or a pooled allocation notices.
class spin_lock {
public:
    void lock() noexcept {
        while (taken_.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
    }
    void unlock() noexcept { taken_.clear(std::memory_order_release); }

private:
    std::atomic_flag taken_;
};

} // namespace ferry::detail
