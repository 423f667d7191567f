#pragma once

#include "memory/arena/arena.hpp"

#include <unordered_map>

namespace ferry::inline FERRY_ABI::detail {

class stream_arenas;

/// A `ferry::stream` as memory sees it: its state, and the device memory of the spans made on it.
///
/// A freed range is reused in the stream's own order, which needs no event and no driver call. Only
/// a block that another stream still uses has to wait.
class stream_arena final : public arena {
public:
    stream_arena(std::shared_ptr<stream_state> stream, stream_arenas& all)
        : arena(space::device, stream->device(), 0), stream_(std::move(stream)), all_(all) {}
    ~stream_arena() override;

    [[nodiscard]] stream_state& stream() const noexcept { return *stream_; }
    [[nodiscard]] std::shared_ptr<stream_arena> share() {
        return std::static_pointer_cast<stream_arena>(shared_from_this());
    }

    /// At least `room` bytes, of which `bytes` count as in use. Null if memory has run out.
    [[nodiscard]] block_ptr allocate(std::size_t room, std::size_t bytes, bool exact);
    /// Takes a block whose owner has just ended. Never waits.
    void deallocate_in_order(block_ptr memory);
    /// Stops counting a block that will come back by another way.
    void disown(block& memory) noexcept;

    /// For a call that is about to wait for the stream: gives back all that is past the idle limit.
    void before_synchronize();
    /// Gives back every idle segment from now on, and closes the stream.
    void close();

private:
    friend class stream_arenas;

    block_ptr obtain(std::size_t bytes, unsigned tier) override;
    void release_excess() override { rebalance(false, false); }
    bool is_overfull(std::size_t more) override;
    bool may_release() override;
    void release(std::vector<block_ptr>& segments) override;

    /// Asks for credit for its idle segments. Those past it go if `at_once`, if most of the arena
    /// is idle, or if they have expired. Without `on_stream` it must not touch the stream.
    void rebalance(bool on_stream, bool at_once);
    /// Gives them back, on the stream if it may.
    void give_back(std::vector<block_ptr>& segments, bool on_stream);

    // The caller holds the lock.
    [[nodiscard]] bool is_mostly_idle() const noexcept {
        return held() - idle() < held() / threshold::busy_share;
    }
    void count(std::size_t bytes) noexcept;
    void publish() noexcept;

    const std::shared_ptr<stream_state> stream_;
    stream_arenas& all_;

    std::size_t credit_ = 0; ///< Its part of the device's idle limit.
    clock::time_point next_scan_;
    // Threads that all kept the process's counter exact would fight over it. So the arena tells it
    // only of large changes, and of the most that it had in use in between.
    std::size_t in_use_ = 0;
    std::size_t published_ = 0;
    std::size_t most_unpublished_ = 0;
};

/// A device's stream arenas, which share its idle limit.
class stream_arenas {
public:
    explicit stream_arenas(std::size_t device_bytes)
        : default_limit_(device_bytes / threshold::device_idle_share) {}

    [[nodiscard]] std::shared_ptr<stream_arena> make(std::shared_ptr<stream_state> stream);
    [[nodiscard]] std::vector<std::shared_ptr<stream_arena>> members();
    [[nodiscard]] std::size_t limit() const;
    /// Brings the counters of bytes in use up to date.
    void publish();

    /// Changes one arena's credit to `wanted`, or to as much as it may have.
    void adjust(std::size_t& credit, std::size_t wanted) noexcept;
    /// For `trim`: takes every arena's idle segments, which their streams may still be using.
    void take_idle(std::vector<block_ptr>& out);

    /// The driver's pool keeps a segment until the host has waited for its free. This leaves an
    /// event for `wait_for_frees`, which must not touch the stream.
    void note_frees(stream_id stream, event_ptr event);
    void wait_for_frees();

private:
    const std::size_t default_limit_;
    std::atomic<std::size_t> granted_ = 0;

    std::mutex mutex_;
    std::vector<std::weak_ptr<stream_arena>> members_;
    std::unordered_map<stream_id, event_ptr> frees_;
    std::size_t members_kept_ = 0;
    std::size_t frees_kept_ = 0;
};

} // namespace ferry::inline FERRY_ABI::detail
