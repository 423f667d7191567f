#include "base/thread_group.hpp"

#include "base/call.hpp"
#include "base/os.hpp"

namespace ferry::inline FERRY_ABI::detail {

void thread_group::spawn(const char* name, std::function<void()> work) try {
    std::list<member> made(1);
    auto run = [name, work = std::move(work), &mine = made.front()]() mutable {
        name_this_thread(name);
        std::exchange(work, nullptr)();
        mine.finished = true;
    };
    without_signals([&] { made.front().thread = std::jthread(std::move(run)); });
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
