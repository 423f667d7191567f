#include "runtime/janitor.hpp"

#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <thread>

namespace ferry::detail {
namespace {

constinit std::atomic<std::size_t> chores_that_need_user = 0;

/// Its thread exists only while there are chores.
class janitor {
public:
    janitor() {
        // Registered after the driver's own handler, so it runs while the driver is still there.
        (void)std::atexit([] {
            if (!driver_lost_to_fork()) quietly(await_janitor);
        });
    }

    void add(std::function<void()> chore) {
        const std::scoped_lock held(mutex_);
        chores_.push_back(std::move(chore));
        ++added_;
        if (working_) return;
        // If no thread can start, the chore waits for the next `add` or `await`.
        std::thread([this] {
            std::unique_lock mine(mutex_);
            work(mine);
        }).detach();
        working_ = true;
    }

    void await() {
        if (on_duty_) return;
        std::unique_lock held(mutex_);
        if (!std::exchange(working_, true)) return work(held);
        progress_.wait(held, [this, wanted = added_] { return done_ >= wanted; });
    }

private:
    void work(std::unique_lock<std::mutex>& held) {
        on_duty_ = true;
        while (!chores_.empty()) {
            std::function<void()> chore = std::move(chores_.front());
            chores_.pop_front();
            held.unlock();
            quietly(std::exchange(chore, nullptr));
            held.lock();
            ++done_;
            progress_.notify_all();
        }
        on_duty_ = working_ = false;
    }

    static constinit inline thread_local bool on_duty_ = false;

    std::mutex mutex_;
    std::condition_variable progress_;
    std::deque<std::function<void()>> chores_;
    std::uint64_t added_ = 0;
    std::uint64_t done_ = 0;
    bool working_ = false;
};

} // namespace

void hand_to_janitor(std::function<void()> chore, bool needs_user) noexcept {
    quietly([&] {
        if (!needs_user) return immortal<janitor>().add(std::move(chore));
        ++chores_that_need_user;
        immortal<janitor>().add([chore = std::move(chore)] {
            quietly(chore);
            --chores_that_need_user;
        });
    });
}

void await_chores_that_need_user() {
    if (chores_that_need_user != 0) await_janitor();
}

void await_janitor() { immortal<janitor>().await(); }

} // namespace ferry::detail
