#pragma once

// What happens when there is not enough memory.

#include "memory/device_memory.hpp"

namespace ferry::inline FERRY_ABI::detail {

/// The function that `on_out_of_memory` was given.
class shortage_hook {
public:
    void set(std::shared_ptr<shortage_handler> handler);
    /// Whether it has asked for another try. False while this thread is inside it.
    [[nodiscard]] bool asks_again(const memory_shortage& shortage);

private:
    std::mutex mutex_;
    std::shared_ptr<shortage_handler> handler_;
};

/// The most that one allocation in a space could be.
std::size_t largest_allocation(space where, int device);

[[noreturn]] void throw_out_of_memory(space where, int device, std::size_t bytes);

/// Calls `attempt` until it gives true: after a `trim`, and after each time that the user's
/// function has asked for that. Otherwise it throws.
void reclaim_until(const memory_shortage& shortage, const std::function<bool()>& attempt);

/// Gives what `attempt(false)` gives. If that is null or false, it reclaims memory and gives
/// `attempt(true)`, which should ask for no more than it must.
template <class Attempt>
auto allocate_or_reclaim(space where, int device, std::size_t bytes, const Attempt& attempt) {
    auto result = attempt(false);
    if (!result) [[unlikely]]
        reclaim_until({where, device, bytes}, [&] { return bool(result = attempt(true)); });
    return result;
}

} // namespace ferry::inline FERRY_ABI::detail
