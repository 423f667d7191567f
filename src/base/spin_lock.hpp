#pragma once

#include <ferry/space.hpp>

#include <atomic>
#include <thread>

namespace ferry::inline FERRY_ABI::detail {

/// For the few locks that a pooled allocation takes: one atomic instruction, where std::mutex has
/// two. Its holder never blocks or calls the driver, and `driver()` asserts that in a debug build.
class spin_lock {
public:
    void lock() noexcept {
        while (taken_.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
        if (counted) ++held_;
    }
    void unlock() noexcept {
        if (counted) --held_;
        taken_.clear(std::memory_order_release);
    }

    [[nodiscard]] static bool any_held() noexcept { return counted && held_ != 0; }

private:
#ifdef NDEBUG
    static constexpr bool counted = false;
#else
    static constexpr bool counted = true;
#endif
    static constinit thread_local int held_;
    std::atomic_flag taken_;
};

} // namespace ferry::inline FERRY_ABI::detail
