#pragma once

#include "memory/shelf.hpp"

namespace ferry::detail {

/// Recycles the driver's ordinary allocations of one space and device, which are slow to make and
/// wait for the device when freed. A block is handed out only when its last use is complete, so the
/// host and any stream may touch it at once.
class shared_cache {
public:
    [[nodiscard]] static shared_cache& of(space where, int device);
    shared_cache(space where, int device);

    /// Null if memory has run out. Waits for the oldest block if too many bytes are pending.
    [[nodiscard]] block_ptr take(std::size_t bytes);
    /// The block's uses must be sealed. Never waits.
    void give(block_ptr memory, bool busy);
    /// Frees every block. Waits for their uses.
    void flush();

private:
    /// Prepares a block from the shelf, or else a new one.
    block_ptr hand_over(block_ptr found, std::size_t bytes) const;
    /// Waits for the longest-parked block, with the lock released.
    void await_oldest(std::unique_lock<std::mutex>& held);
    void shrink_to(std::size_t bytes);

    const space where_;
    const int device_;
    const std::size_t ready_limit_;
    const std::size_t pending_limit_;

    std::mutex mutex_;
    shelf shelf_;
    bool tidying_ = false;
};

} // namespace ferry::detail
