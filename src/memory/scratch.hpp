#pragma once

#include "memory/block.hpp"

#include <deque>

namespace ferry::inline FERRY_ABI::detail {

class scratch_pool;

struct release_scratch {
    scratch_pool* pool = nullptr;
    /// Records the events for its uses, so it runs in a call that is allowed to touch their
    /// streams.
    void operator()(block* memory) const noexcept;
};
using scratch_ptr = std::unique_ptr<block, release_scratch>;

/// ferry's own buffers in one space: for staging, and for the tables of batches. They are bounded,
/// never mix with users' blocks or count against their limits, and are freed only by `trim`.
class scratch_pool {
public:
    scratch_pool(space where, int device) : where_(where), device_(device) {}

    /// Usable at once on any stream. It never waits: null means that all of that size are busy or
    /// that memory is refused, and the caller then leaves its work to the driver.
    [[nodiscard]] scratch_ptr acquire(std::size_t bytes);

    /// Their uses may still be running.
    void evict_all(std::vector<block_ptr>& out);

private:
    friend release_scratch;
    struct bin {
        std::deque<block_ptr> idle; ///< Pending, the oldest first.
        std::size_t count = 0;      ///< With those that are in use.
    };

    const space where_;
    const int device_;
    std::mutex mutex_;
    std::array<bin, threshold::scratch_classes.size()> bins_;
};

} // namespace ferry::inline FERRY_ABI::detail
