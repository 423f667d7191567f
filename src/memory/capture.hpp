#pragma once

// What ferry keeps for a graph capture, and then for its graph.

#include "base/footprint.hpp"
#include "memory/block.hpp"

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

    void keep(block& memory);
    void note(typed_pointer start, const footprint& memory);
    /// For a stream that is about to enter the capture, if it is a blocking one.
    void shut_out_default_stream(const stream_state& entering);

    // Once the capture has ended.
    void reopen_default_stream() noexcept { gate_.reset(); }
    [[nodiscard]] const std::map<block*, block_ref>& blocks() const noexcept { return blocks_; }
    [[nodiscard]] const std::vector<foreign_use>& foreign() const noexcept { return foreign_; }

    const std::uint64_t id;
    /// Otherwise the user began it, and ferry will not see the graph's launches.
    const bool is_ferrys;
    /// The first of its streams that ferry saw, which as a rule is the one that began it.
    const std::weak_ptr<stream_state> origin;

private:
    friend class capture_registry;
    std::mutex mutex_;
    std::map<block*, block_ref> blocks_;
    std::vector<foreign_use> foreign_;
    std::shared_ptr<void> gate_;
};

/// Finds a capture from any of its streams.
class capture_registry {
public:
    /// Begins a capture on the stream.
    std::shared_ptr<capture_state> begin(stream_state& stream);
    void forget(std::uint64_t id) noexcept;

    /// The user's own capture is entered at first sight, and stays until its graph is gone. Throws
    /// if the platform cannot tell of that.
    std::shared_ptr<capture_state> of(stream_state& capturing);
    /// Null if it has not been entered.
    std::shared_ptr<capture_state> find(std::uint64_t id);

private:
    std::mutex mutex_;
    std::map<std::uint64_t, std::shared_ptr<capture_state>> by_id_;
};

} // namespace ferry::inline FERRY_ABI::detail
