#pragma once

// All the idle memory.

#include "memory/arena/shared_arena.hpp"
#include "memory/arena/stream_arena.hpp"
#include "memory/scratch.hpp"

#include <ferry/system.hpp>

namespace ferry::inline FERRY_ABI::detail {

/// One device's arenas and scratch memory.
class device_memory_state {
public:
    explicit device_memory_state(int number);

    [[nodiscard]] shared_arena& shared(space where) {
        return *shared_[where == space::pinned ? 0 : where == space::managed ? 1 : 2];
    }

    /// Returns all idle memory to the driver. Waits for the device if there is any.
    void trim();

    const int device;
    const std::size_t capacity;
    stream_arenas per_stream;
    scratch_pool pinned_scratch;
    scratch_pool device_scratch;

private:
    /// Whoever finds nothing idle must wait until the memory that was there has gone back.
    std::mutex trimming_;
    /// Pinned, managed, and device memory if the back end has no pool to pass it between streams.
    const std::array<std::shared_ptr<shared_arena>, 3> shared_;
};

/// `trim` for every device, after the deferred frees.
void trim_all();

memory_stats current_stats(space where);

void reset_peak_stats(space where);

} // namespace ferry::inline FERRY_ABI::detail
