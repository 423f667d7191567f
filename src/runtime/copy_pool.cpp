#include "runtime/copy_pool.hpp"

#include "base/call.hpp"
#include "base/host.hpp"
#include "base/thread_group.hpp"
#include "base/thresholds.hpp"
#include "runtime/settings.hpp"

#include <gsl/util>

namespace ferry::inline FERRY_ABI::detail {

struct copy_pool::task {
    const std::function<void()>& help;
    unsigned free_slots;
    std::atomic<unsigned> helping = 0;
};

unsigned threads_for(std::size_t wanted) {
    const auto allowed = gsl::narrow_cast<unsigned>(ctx().settings->copy_threads.load());
    if (wanted <= 1 || allowed == 1) return 1;
    return gsl::narrow_cast<unsigned>(std::min<std::size_t>({wanted, allowed, usable_cores()}));
}

void copy_pool::run(unsigned threads, const std::function<void()>& help,
                    const std::function<void()>& lead) {
    if (threads <= 1) return lead();
    task mine{help, threads - 1};
    {
        const std::scoped_lock held(mutex_);
        spawn(mine.free_slots);
        open_.push_back(&mine);
        free_slots_ += mine.free_slots;
    }
    const auto withdraw = gsl::finally([&] {
        std::unique_lock held(mutex_);
        std::erase(open_, &mine);
        free_slots_ -= mine.free_slots;
        held.unlock();
        while (mine.helping != 0) std::this_thread::yield();
    });
    free_slots_.notify_one();
    lead();
}

bool copy_pool::follows_pause() noexcept {
    const clock::time_point now = clock::now();
    return now - last_asked_.exchange(now) > threshold::helper_spin;
}

void copy_pool::shutdown() noexcept {
    stopping_ = true;
    ++free_slots_;
    free_slots_.notify_all();
}

/// If a thread cannot start, the others do its share.
void copy_pool::spawn(unsigned wanted) {
    succeeds([&] {
        for (; helpers_ < wanted; ++helpers_)
            ctx().threads->spawn("ferry-copy", [this] { serve(); });
    });
}

copy_pool::task* copy_pool::take_slot() {
    // All the helpers come at once, and one that slept on the lock would miss a short copy.
    const std::unique_lock held(mutex_, std::try_to_lock);
    if (!held || open_.empty()) return nullptr;
    task* const found = open_.front();
    ++found->helping;
    --free_slots_;
    if (--found->free_slots == 0) open_.erase(open_.begin());
    return found;
}

void copy_pool::serve() {
    constexpr unsigned fan_out = 3;
    for (auto last_busy = clock::now(); !stopping_;) {
        if (task* const joined = free_slots_ != 0 ? take_slot() : nullptr) {
            // Helpers wake each other in a tree, which spares the caller the system calls.
            for (unsigned i = 0; i < fan_out && i < free_slots_; ++i) free_slots_.notify_one();
            joined->help();
            --joined->helping;
            last_busy = clock::now();
        } else if (clock::now() - last_busy < threshold::helper_spin) {
            std::this_thread::yield();
        } else {
            free_slots_.wait(0);
            last_busy = clock::now();
        }
    }
}

} // namespace ferry::inline FERRY_ABI::detail
