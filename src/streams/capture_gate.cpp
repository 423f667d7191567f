#include "streams/capture_gate.hpp"

#include <gsl/assert>

#include <algorithm>

namespace ferry::inline FERRY_ABI::detail {

void capture_gate::enter() {
    call* const now = call::current();
    if (now == nullptr) return;
    for (const call* open = now; open != nullptr; open = open->outer()) {
        if (std::ranges::count(open->gates, this) != 0) return;
    }
    std::unique_lock held(mutex_);
    if (std::ranges::count(shut_by_, std::this_thread::get_id()) != 0) return;
    changed_.wait(held, [&] { return shut_by_.empty(); });
    ++calls_;
    Expects(now->gates[1] == nullptr);
    now->gates[1] = std::exchange(now->gates[0], this);
}

void capture_gate::leave_all(const call& ending) noexcept {
    for (capture_gate* const gate : ending.gates) {
        if (gate == nullptr) continue;
        const std::scoped_lock held(gate->mutex_);
        if (--gate->calls_ == 0) gate->changed_.notify_all();
    }
}

std::shared_ptr<void> capture_gate::shut(bool alone) {
    std::unique_lock held(mutex_);
    changed_.wait(held, [&] {
        return !alone || shut_by_.empty() || shut_by_.front() == std::this_thread::get_id();
    });
    const auto mine = shut_by_.insert(shut_by_.end(), std::this_thread::get_id());
    changed_.wait(held, [&] { return calls_ == 0; });
    held.unlock();
    return {this, [this, mine](void*) {
                const std::scoped_lock again(mutex_);
                shut_by_.erase(mine);
                changed_.notify_all();
            }};
}

} // namespace ferry::inline FERRY_ABI::detail
