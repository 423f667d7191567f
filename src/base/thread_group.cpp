#include "base/thread_group.hpp"

#include "base/call.hpp"

#include <gsl/util>
#include <pthread.h>

#include <csignal>

namespace ferry::inline FERRY_ABI::detail {

void thread_group::spawn(const char* name, std::function<void()> work) try {
    // A new thread inherits the mask. A fault must still reach the program's handler.
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS})
        sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const auto restore = gsl::finally([&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); });

    std::list<member> made(1);
    made.front().thread =
        std::jthread([name, work = std::move(work), &mine = made.front()]() mutable {
            pthread_setname_np(pthread_self(), name);
            std::exchange(work, nullptr)();
            mine.finished = true;
        });
    const std::scoped_lock held(mutex_);
    members_.remove_if([](const member& m) { return m.finished.load(); });
    members_.splice(members_.end(), made);
} catch (const std::system_error&) {
    fail(errc::backend, "a thread could not start.");
}

void thread_group::join() {
    std::list<member> leaving;
    const std::scoped_lock held(mutex_);
    leaving.swap(members_);
}

void thread_group::detach() {
    const std::scoped_lock held(mutex_);
    for (member& m : members_) m.thread.detach();
}

} // namespace ferry::inline FERRY_ABI::detail
