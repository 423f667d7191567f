#pragma once

#include "memory/arena/arena.hpp"

namespace ferry::inline FERRY_ABI::detail {

/// Memory that the host may touch at once, or that no pool can pass between streams. So a range is
/// handed out only when its last use is complete, and then to any stream.
class shared_arena final : public arena {
public:
    shared_arena(space where, int device, std::size_t space_bytes);

    /// Null if memory has run out. It waits if too many bytes that were dropped on `stream` are
    /// still in flight, and never for those of another.
    [[nodiscard]] block_ptr allocate(std::size_t bytes, stream_state& stream, bool exact);

private:
    block_ptr obtain(std::size_t bytes, unsigned tier) override;
    void release_excess() override;
    bool is_overfull(std::size_t more) override;

    [[nodiscard]] std::size_t limit() const;
    bool wait_if_far_ahead(stream_state& stream);
    bool release_expired();

    const std::size_t default_limit_;
    const stream_id queue_; ///< Of the deferred frees. It is no stream's.
    bool releasing_ = false;
};

} // namespace ferry::inline FERRY_ABI::detail
