#include "runtime/crew.hpp"

#include "runtime/call.hpp"
#include "runtime/cores.hpp"
#include "runtime/immortal.hpp"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

namespace ferry::detail {
namespace {

/// Waking a thread costs about this much, so a helper looks for more work that long first.
constexpr std::chrono::microseconds patience{200};

struct job {
    const std::function<void()>& work;
    const call* context;
    unsigned seats;
    std::atomic<unsigned> helping = 0;
    std::atomic_flag failed = {};
    std::exception_ptr failure = nullptr;

    void take_part() noexcept {
        try {
            work();
        } catch (...) {
            if (!failed.test_and_set()) failure = std::current_exception();
        }
    }
};

/// Set at exit, and in a forked child, which has no helpers.
constinit std::atomic<bool> disbanded = false;

class crew {
public:
    crew() {
        pthread_atfork(nullptr, nullptr, [] { disbanded = true; });
        (void)std::atexit([] { immortal<crew>().disband(); });
    }

    void run(job& mine) {
        post(mine);
        mine.take_part();
        withdraw(mine);
        while (mine.helping != 0) std::this_thread::yield();
        if (mine.failure) std::rethrow_exception(mine.failure);
    }

private:
    void post(job& mine) {
        const std::scoped_lock held(mutex_);
        // If a thread cannot start, the others do its share.
        quietly([&] {
            while (helpers_.size() < mine.seats && !disbanded) {
                helpers_.emplace_back([this] { serve(); });
            }
        });
        open_.push_back(&mine);
        vacancies_ += mine.seats;
        wake_.notify_one();
    }

    void withdraw(job& mine) {
        const std::scoped_lock held(mutex_);
        std::erase(open_, &mine);
        vacancies_ -= mine.seats;
    }

    void disband() {
        if (disbanded) return;
        std::unique_lock held(mutex_);
        disbanded = true;
        held.unlock();
        wake_.notify_all();
        for (std::thread& helper : helpers_) helper.join();
    }

    /// Null at exit.
    job* next_job() {
        std::unique_lock held(mutex_, std::defer_lock);
        const auto give_up = std::chrono::steady_clock::now() + patience;
        while (std::chrono::steady_clock::now() < give_up) {
            if (vacancies_ != 0 && held.try_lock()) {
                if (vacancies_ != 0) return take_seat(held);
                held.unlock();
            }
            std::this_thread::yield();
        }
        held.lock();
        wake_.wait(held, [this] { return vacancies_ != 0 || disbanded; });
        return disbanded ? nullptr : take_seat(held);
    }

    job* take_seat(std::unique_lock<std::mutex>& held) {
        job* const found = open_.front();
        ++found->helping;
        if (--found->seats == 0) open_.erase(open_.begin());
        const bool more = --vacancies_ != 0;
        held.unlock();
        // Helpers wake each other in a tree, which spares the caller the system calls.
        for (int i = 0; more && i < 2; ++i) wake_.notify_one();
        return found;
    }

    void serve() {
        pthread_setname_np(pthread_self(), "ferry-copy");
        while (job* const joined = next_job()) {
            std::optional<call> same;
            if (joined->context != nullptr) same.emplace(joined->context->name, joined->context->site);
            joined->take_part();
            --joined->helping;
        }
    }

    std::mutex mutex_;
    std::condition_variable wake_;
    std::vector<job*> open_;
    std::atomic<unsigned> vacancies_ = 0;
    std::vector<std::thread> helpers_;
};

} // namespace

unsigned threads_for(std::size_t wanted) noexcept {
    if (wanted <= 1) return 1;
    return static_cast<unsigned>(std::min<std::size_t>({wanted, max_threads, usable_cores()}));
}

void with_helpers(unsigned threads, const std::function<void()>& work) {
    if (threads <= 1 || disbanded) return work();
    job mine{work, call::current(), threads - 1};
    immortal<crew>().run(mine);
}

} // namespace ferry::detail
