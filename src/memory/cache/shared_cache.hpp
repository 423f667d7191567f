#pragma once

#include "memory/cache/free_list.hpp"

#include <deque>
#include <map>

namespace ferry::inline FERRY_ABI::detail {

/// Blocks of one space and device that any stream, or the host, may get next. A block is handed out
/// only when its last use is complete. It learns that from events, and touches no other stream.
class shared_cache {
public:
    shared_cache(space where, int device, std::size_t space_bytes)
        : where_(where), device_(device),
          default_limit_(std::min(threshold::shared_cache_bytes,
                                  space_bytes / threshold::shared_cache_share)) {}

    /// A cached block, or null.
    [[nodiscard]] block_ptr take(size_class wanted, stream_id stream);
    /// That or the driver's ordinary allocation; null if memory has run out. It waits if too many
    /// bytes that were dropped on `stream` are still in flight, and never for those of another.
    /// With `exact` the size is not rounded up.
    [[nodiscard]] block_ptr allocate(std::size_t bytes, stream_state& stream, bool exact);
    /// Takes a pending block whose uses are frozen. Never waits.
    void deallocate(block_ptr memory, stream_id stream);

    /// Their uses may still be running.
    void evict_all(std::vector<block_ptr>& out);

private:
    struct pending_list {
        std::deque<block_ptr> blocks;
        std::size_t bytes = 0;
        std::size_t probes = 0;
    };

    [[nodiscard]] std::size_t limit() const;
    void keep(block_ptr finished);
    void collect_completed(stream_id stream);
    bool wait_if_far_ahead(stream_state& stream);
    void shrink(stream_id stream);

    const space where_;
    const int device_;
    const std::size_t default_limit_;

    std::mutex mutex_;
    free_list cached_;
    std::map<stream_id, pending_list> pending_; ///< By the stream that they were made on.
    std::size_t pending_bytes_ = 0;
    stream_id last_probed_ = 0;
};

} // namespace ferry::inline FERRY_ABI::detail
