#pragma once

// What ferry keeps for a graph capture, and then for its graph.

#include "base/footprint.hpp"
#include "memory/arena/graph_arena.hpp"

#include <map>

namespace ferry::inline FERRY_ABI::detail {

/// The memory that one capture touches. None of ferry's own is reused until this is destroyed.
class capture_state {
public:
    struct foreign_use {
        typed_pointer start;
        footprint memory;
    };

    capture_state(std::uint64_t capture, stream_state& first, bool begun_by_ferry);
    capture_state(capture_state&&) = delete;
    ~capture_state();

    /// For a block that one of the capture's streams makes or uses.
    void keep(block& memory, const stream_state& by);
    /// The same for one that has just been made on one of them.
    void keep_new(block& memory);
    /// Ends the hold on a block, unless work outside its own stream's capture has used it.
    [[nodiscard]] bool let_go(block& memory);
    [[nodiscard]] graph_arena& arena_of(const stream_state& stream);
    void note(typed_pointer start, const footprint& memory);
    /// Calls `enter`, which makes the stream begin or join the capture.
    void add_stream(stream_state& stream, const std::function<void()>& enter);
    /// Ends a capture of ferry's, also if it throws. Gives null unless `keep`.
    void* end(bool keep);

    // Once the capture has ended.
    /// The allocation and initialisation of its blocks, which every launch comes after.
    [[nodiscard]] const std::vector<stream_point>& ready() const noexcept { return ready_; }
    [[nodiscard]] std::vector<block_ref> blocks();
    /// Before the first launch, or when none can come.
    void allow_outside_use() noexcept;
    [[nodiscard]] const std::vector<foreign_use>& foreign() const noexcept { return foreign_; }

    std::uint64_t id;
    /// Otherwise the user began it, and ferry will not see the graph's launches.
    const bool is_ferrys;
    /// The first of its streams that ferry saw, which as a rule is the one that began it.
    const std::weak_ptr<stream_state> origin;
    const stream_id origin_id;

private:
    std::mutex mutex_;
    struct kept_block {
        block_ref held;
        bool only_at_home = true;
    };
    std::map<block*, kept_block> blocks_;
    std::map<stream_id, std::shared_ptr<graph_arena>> arenas_;
    bool has_let_go_ = false;
    std::vector<foreign_use> foreign_;
    std::vector<stream_point> ready_;
    // Until the end.
    std::vector<std::shared_ptr<stream_state>> streams_;
    std::vector<std::shared_ptr<void>> shut_gates_;
};

/// For work that is not captured. What it writes must not be lost to a temporary, so the block then
/// shares its memory with no later span. Throws if that is too late.
void note_use_outside_graph(block& memory);

/// Finds a capture from any of its streams.
class capture_registry {
public:
    /// Begins a capture on the stream.
    std::shared_ptr<capture_state> begin(stream_state& stream);
    void forget(std::uint64_t id) noexcept;

    /// The user's own capture is entered at first sight, and stays until its graph is gone. Throws
    /// if the platform cannot tell of that.
    std::shared_ptr<capture_state> of(stream_state& capturing);
    /// The first stream that ferry saw in this stream's capture. It enters the capture if it can.
    std::shared_ptr<stream_state> origin_of(stream_state& capturing);
    /// Null if it has not been entered.
    std::shared_ptr<capture_state> find(std::uint64_t id);

private:
    std::mutex mutex_;
    std::map<std::uint64_t, std::shared_ptr<capture_state>> by_id_;
    /// For the latest captures whose end the platform cannot tell of.
    std::map<std::uint64_t, std::weak_ptr<stream_state>> origins_;
};

} // namespace ferry::inline FERRY_ABI::detail
