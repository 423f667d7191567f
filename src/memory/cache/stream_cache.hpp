#pragma once

#include "memory/cache/shared_cache.hpp"

#include <unordered_map>

namespace ferry::inline FERRY_ABI::detail {

class stream_caches;

/// A `ferry::stream` as memory sees it: its state, and the device blocks that were freed on it.
///
/// Those are reused in the stream's own order, so a hit needs no event and no driver call. Only a
/// call on this stream gives them back to the driver's pool; `trim` alone takes them from outside.
/// A block that another stream still uses goes to the shared cache instead.
class stream_cache : public std::enable_shared_from_this<stream_cache> {
public:
    stream_cache(std::shared_ptr<stream_state> stream, stream_caches& all)
        : stream_(std::move(stream)), all_(all) {}

    [[nodiscard]] stream_state& stream() const noexcept { return *stream_; }

    /// At least `room` bytes, of which `bytes` count as in use. Null if memory has run out.
    /// With `exact` it is not rounded up, and so will not be cached.
    [[nodiscard]] block_ptr allocate(std::size_t room, std::size_t bytes, bool exact);
    /// Takes a pending block. Never waits.
    void deallocate(block_ptr memory);
    /// Stops counting a block that will not come back.
    void disown(block& memory) noexcept;

    /// Asks for credit for `extra` bytes more, and frees what is past the credit that it gets.
    void rebalance(std::size_t extra = 0);
    /// Empties the cache for good, and closes the stream.
    void close();

private:
    friend class stream_caches;
    void give_up(block_ptr memory, bool busy);

    const std::shared_ptr<stream_state> stream_;
    stream_caches& all_;

    spin_lock lock_;
    bool closed_ = false;
    std::size_t in_use_ = 0;
    std::size_t credit_ = 0; ///< Its part of the device's idle limit.
    free_list cached_;
};

/// A device's stream caches, which share its idle limit.
class stream_caches {
public:
    explicit stream_caches(std::size_t device_bytes, shared_cache& overflow)
        : shared(overflow), default_limit_(device_bytes / threshold::stream_caches_share) {}

    [[nodiscard]] std::shared_ptr<stream_cache> make(std::shared_ptr<stream_state> stream);
    [[nodiscard]] std::size_t limit() const;
    [[nodiscard]] std::size_t in_use();

    /// Changes one cache's credit to `wanted`, or to as much as it may have.
    void adjust(std::size_t& credit, std::size_t wanted) noexcept;

    /// The driver's pool keeps a block until the host has waited for its free. This leaves an event
    /// for `wait_for_frees`, which must not touch the stream.
    void note_frees(stream_id stream, event_ptr event);
    void wait_for_frees();
    /// Takes every cache's blocks. Their streams may still be using them.
    void evict_all(std::vector<block_ptr>& out);

    shared_cache& shared;

private:
    std::vector<std::shared_ptr<stream_cache>> members();

    const std::size_t default_limit_;
    std::atomic<std::size_t> granted_ = 0;

    std::mutex mutex_;
    std::vector<std::weak_ptr<stream_cache>> members_;
    std::unordered_map<stream_id, event_ptr> frees_;
    std::size_t members_kept_ = 0;
    std::size_t frees_kept_ = 0;
};

} // namespace ferry::inline FERRY_ABI::detail
