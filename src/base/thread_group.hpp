#pragma once

#include <ferry/space.hpp>

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace ferry::inline FERRY_ABI::detail {

/// All of ferry's threads, so that a plugin can see them end before its code is unloaded.
class thread_group {
public:
    /// Starts a thread that takes none of the program's signals. Throws if the system refuses.
    void spawn(const char* name, std::function<void()> work);

    /// Waits until each thread has ended by itself.
    void join();
    /// For the end of the process, which waits for none of them.
    void detach();

private:
    struct member {
        std::atomic<bool> finished = false;
        std::jthread thread;
    };

    std::mutex mutex_;
    std::list<member> members_;
};

} // namespace ferry::inline FERRY_ABI::detail
