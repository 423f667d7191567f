#pragma once

#include "memory/block.hpp"

#include <deque>
#include <map>

namespace ferry::inline FERRY_ABI::detail {

/// Blocks whose owners are gone while their uses may still be running. It learns of their end from
/// events that exist, and so touches no stream.
class pending_blocks {
public:
    /// Its uses are frozen. Those of one stream mostly finish in their order.
    /// True now and then, when it is time to take out the finished ones.
    [[nodiscard]] bool add(block_ptr memory, stream_id stream);

    /// Takes out the finished ones of this stream. With `and_others`, it goes on through the other
    /// streams in turn, which may never call again, up to the first that is still busy.
    [[nodiscard]] std::vector<block_ptr> take_finished(stream_id stream, bool and_others);
    void take_all(std::vector<block_ptr>& out);

    struct backlog {
        std::size_t bytes = 0;
        std::vector<stream_point> oldest_uses;
    };
    [[nodiscard]] backlog backlog_of(stream_id stream);
    [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }

private:
    struct queue {
        std::deque<block_ptr> blocks;
        std::size_t bytes = 0;
        std::size_t probes = 0;
    };

    void collect(stream_id stream, std::vector<block_ptr>& out);

    std::mutex mutex_;
    std::map<stream_id, queue> queues_;
    std::atomic<std::size_t> bytes_ = 0;
    std::size_t added_ = 0;
    stream_id last_probed_ = 0;
};

} // namespace ferry::inline FERRY_ABI::detail
