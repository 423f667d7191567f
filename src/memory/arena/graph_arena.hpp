#pragma once

#include "memory/arena/arena.hpp"

namespace ferry::inline FERRY_ABI::detail {

/// The device memory of the spans that one stream makes in one capture. A launch may touch any of
/// it, on any stream, so none leaves until the graph is gone.
class graph_arena final : public arena {
public:
    explicit graph_arena(int device) : arena(space::device, device, 0) {}

    /// Usable in the capturing stream's order. Null if memory has run out.
    [[nodiscard]] block_ptr allocate(std::size_t bytes, bool exact);
    /// The graph is gone, and its launches are done.
    void close();

private:
    block_ptr obtain(std::size_t bytes, unsigned tier) override;
    void release_excess() override;
    bool is_overfull(std::size_t /*more*/) override { return true; }
};

} // namespace ferry::inline FERRY_ABI::detail
