#pragma once

// All the idle memory, and what happens when there is not enough.

#include "memory/cache/scratch.hpp"
#include "memory/cache/stream_cache.hpp"

#include <ferry/system.hpp>

namespace ferry::inline FERRY_ABI::detail {

/// One device's caches. A thread takes the locks of one of them at a time, and after `trimming_`.
class device_memory_state {
public:
    explicit device_memory_state(int number);

    [[nodiscard]] shared_cache& shared(space where) {
        return where == space::pinned ? pinned_ : where == space::managed ? managed_ : device_;
    }

    /// Returns all idle memory to the driver. Waits for the device if there is any.
    void trim();

    const int device;
    const std::size_t capacity;
    stream_caches per_stream;
    scratch_pool pinned_scratch;
    scratch_pool device_scratch;

private:
    /// Whoever finds the caches empty must wait until the memory that was there has gone back.
    std::mutex trimming_;
    shared_cache pinned_;
    shared_cache managed_;
    shared_cache device_; ///< For captures, for back ends with no pool, and from other streams.
};

/// `trim` for every device, after the deferred frees.
void trim_all();

memory_stats current_stats(space where);

/// The most that one allocation in a space could be.
std::size_t largest_allocation(space where, int device);

[[noreturn]] void throw_out_of_memory(space where, int device, std::size_t bytes);

/// Gives what `attempt(false)` gives. If that is null or false, it trims and gives `attempt(true)`,
/// which should ask for no more than it must.
template <class Attempt>
auto allocate_or_reclaim(space where, int device, std::size_t bytes, const Attempt& attempt) {
    if (auto result = attempt(false)) return result;
    if (bytes <= largest_allocation(where, device)) {
        trim_all();
        if (auto result = attempt(true)) return result;
    }
    throw_out_of_memory(where, device, bytes);
}

} // namespace ferry::inline FERRY_ABI::detail
