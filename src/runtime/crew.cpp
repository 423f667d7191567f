#include "runtime/crew.hpp"

#include "runtime/call.hpp"
#include "runtime/immortal.hpp"
#include "runtime/machine.hpp"
#include "runtime/spin_lock.hpp"

#include <gsl/util>
#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

namespace ferry::detail {
namespace {

using clock = std::chrono::steady_clock;

/// Waking a thread costs about this much, so a helper looks for more work that long first.
constexpr std::chrono::microseconds patience{200};
constexpr unsigned fan_out = 3;

struct errand {
    const std::function<void()>& help;
    unsigned seats;
    std::atomic<unsigned> helping = 0;
};

/// Set at exit, and in a forked child, which has no helpers.
constinit std::atomic<bool> disbanded = false;

class crew {
public:
    crew() {
        pthread_atfork(nullptr, nullptr, [] { disbanded = true; });
        (void)std::atexit([] { immortal<crew>().disband(); });
    }

    void post(errand& mine) {
        hire(mine.seats);
        {
            const std::scoped_lock held(lock_);
            open_.push_back(&mine);
            vacancies_ += mine.seats;
        }
        vacancies_.notify_one();
    }

    void withdraw(errand& mine) noexcept {
        {
            const std::scoped_lock held(lock_);
            std::erase(open_, &mine);
            vacancies_ -= mine.seats;
        }
        while (mine.helping != 0) std::this_thread::yield();
    }

private:
    /// If a thread cannot start, the others do its share.
    void hire(unsigned wanted) {
        const std::scoped_lock held(hiring_);
        quietly([&] {
            while (helpers_.size() < wanted && !disbanded)
                helpers_.emplace_back([this] { serve(); });
        });
    }

    void disband() {
        if (disbanded.exchange(true)) return;
        const std::scoped_lock held(hiring_);
        ++vacancies_;
        vacancies_.notify_all();
        for (std::thread& helper : helpers_) helper.join();
    }

    errand* take_seat() {
        const std::scoped_lock held(lock_);
        if (open_.empty()) return nullptr;
        errand* const found = open_.front();
        ++found->helping;
        --vacancies_;
        if (--found->seats == 0) open_.erase(open_.begin());
        return found;
    }

    void serve() {
        pthread_setname_np(pthread_self(), "ferry-copy");
        for (auto last_busy = clock::now(); !disbanded;) {
            if (errand* const joined = vacancies_ != 0 ? take_seat() : nullptr) {
                // Helpers wake each other in a tree, which spares the caller the system calls.
                for (unsigned i = 0; i < fan_out && i < vacancies_; ++i) vacancies_.notify_one();
                joined->help();
                --joined->helping;
                last_busy = clock::now();
            } else if (clock::now() - last_busy < patience) {
                std::this_thread::yield();
            } else {
                vacancies_.wait(0);
                last_busy = clock::now();
            }
        }
    }

    spin_lock lock_;
    std::vector<errand*> open_;
    std::atomic<unsigned> vacancies_ = 0;
    std::mutex hiring_;
    std::vector<std::thread> helpers_;
};

} // namespace

unsigned threads_for(std::size_t wanted) noexcept {
    if (wanted <= 1) return 1;
    return static_cast<unsigned>(std::min<std::size_t>({wanted, max_threads, usable_cores()}));
}

bool follows_pause() noexcept {
    static constinit std::atomic<clock::time_point> last_asked{clock::time_point()};
    const clock::time_point now = clock::now();
    return now - last_asked.exchange(now) > patience;
}

void with_helpers(unsigned threads, const std::function<void()>& help,
                  const std::function<void()>& lead) {
    if (threads <= 1 || disbanded) return lead();
    errand mine{help, threads - 1};
    immortal<crew>().post(mine);
    const auto leave = gsl::finally([&] { immortal<crew>().withdraw(mine); });
    lead();
}

} // namespace ferry::detail
