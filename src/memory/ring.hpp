#pragma once

#include "memory/block.hpp"

namespace ferry::detail {

/// The pinned memory of one staged copy, on loan from a set of at most 128 MiB.
class ring {
public:
    static constexpr std::size_t bytes = 32 * MiB;

    /// Empty if pinned memory is refused, or if all rings are out and `wait` is false.
    ring(int device, bool wait) noexcept;
    ring(const ring&) = delete;
    ring& operator=(const ring&) = delete;
    ~ring();

    explicit operator bool() const noexcept { return memory_ != nullptr; }
    [[nodiscard]] place start() const noexcept { return memory_->base; }

    /// Frees the rings that are not out. Waits for the device.
    static void free_idle();

private:
    block_ptr memory_;
};

} // namespace ferry::detail
