#pragma once

#include "base/call.hpp"

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

namespace ferry::inline FERRY_ABI::detail {

/// Keeps other threads' calls off a stream while ferry captures: they would land in the graph, or
/// invalidate it. Each stream has a gate. The default streams share one, which every capture on a
/// blocking stream shuts as well.
class capture_gate {
public:
    /// Waits while another thread has it shut. The current call is then inside until it ends.
    void enter();
    static void leave_all(const call& ending) noexcept;

    /// Waits for the calls inside to end. It stays shut until the result is destroyed.
    /// With `alone` it also waits until no other thread has it shut.
    [[nodiscard]] std::shared_ptr<void> shut(bool alone);

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::size_t calls_ = 0;
    std::list<std::thread::id> shut_by_;
};

} // namespace ferry::inline FERRY_ABI::detail
