#pragma once

#include "memory/cache/lists.hpp"

#include <map>

namespace ferry::detail {

/// Recycles the driver's ordinary allocations of one space and device, which are slow to make and
/// wait for the device when freed. A block is handed out only when its last use is complete, so the
/// host and any stream may touch it at once.
class shared_cache {
public:
    shared_cache(space where, int device, std::size_t space_bytes);

    /// Null if memory has run out. It waits if too many bytes that were dropped on `stream` are
    /// still in flight, and never for those of another. With `exact` the size is not rounded up.
    [[nodiscard]] block_ptr allocate(std::size_t bytes, stream_id stream, bool exact);
    /// Takes a pending block whose uses are frozen. Never waits.
    void deallocate(block_ptr memory, stream_id stream);

    /// Their uses may still be running.
    void evict_all(std::vector<block_ptr>& out);

private:
    [[nodiscard]] std::size_t limit() const;
    void collect_completed(stream_id stream);
    void shrink(gsl::span<const stream_point> after, stream_id stream);

    const space where_;
    const int device_;
    const std::size_t default_limit_;

    std::mutex mutex_;
    free_list cached_;
    std::map<stream_id, pending_list> pending_; ///< By the stream that they were made on.
    std::size_t pending_bytes_ = 0;
    stream_id last_probed_ = 0;
};

} // namespace ferry::detail
