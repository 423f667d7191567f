#pragma once

#include "memory/block.hpp"

namespace ferry::detail {

/// One thread's two pinned chunks, on loan from a bounded set. Nobody ever waits for a lane.
class lane {
public:
    /// Empty if all lanes are out, or pinned memory is refused.
    explicit lane(int device) noexcept;
    lane(const lane&) = delete;
    lane& operator=(const lane&) = delete;
    ~lane();

    explicit operator bool() const noexcept { return memory_ != nullptr; }
    [[nodiscard]] place chunk(std::size_t which) const noexcept;

    /// Frees the lanes that are not out. Waits for the device.
    static void free_idle();

private:
    block_ptr memory_;
};

} // namespace ferry::detail
