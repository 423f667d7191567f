#pragma once

#include "memory/block.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>

namespace ferry::detail {

/// There are four sizes to each power of two, so a block is under a quarter larger than asked.
struct size_class {
    static constexpr std::size_t smallest = 512; // the driver's pool rounds up to this anyway
    static constexpr std::size_t largest = GiB;

    /// The class of a request of 1 to `largest` bytes.
    constexpr explicit size_class(std::size_t wanted) noexcept {
        const std::size_t last = std::max(wanted, smallest) - 1;
        const auto shift = static_cast<std::size_t>(std::bit_width(last)) - 3;
        const std::size_t quarters = (last >> shift) + 1; // 5 to 8
        bytes = quarters << shift;
        number = (shift - 6) * 4 + quarters - 8;
    }

    std::size_t bytes = 0;
    std::size_t number = 0;
};

/// Blocks without an owner: ready ones by size class, and parked ones whose uses still run.
/// Its user does the locking.
class shelf {
public:
    [[nodiscard]] std::size_t ready_bytes() const noexcept { return ready_bytes_; }
    [[nodiscard]] std::size_t parked_bytes() const noexcept { return parked_bytes_; }
    [[nodiscard]] std::size_t bytes() const noexcept { return ready_bytes_ + parked_bytes_; }

    /// The ready block that was put last; null if there is none.
    [[nodiscard]] block_ptr take(size_class wanted) noexcept {
        bins_[wanted.number].asked = ++clock_;
        return pop(bins_[wanted.number]);
    }

    /// A busy block is parked.
    void store(block_ptr memory, bool busy) {
        busy ? park(std::move(memory)) : put(std::move(memory));
    }

    /// Makes ready the parked blocks that have finished, looking at a bounded number that have not.
    void reap();
    /// What the longest-parked block waits for.
    [[nodiscard]] std::vector<moment> oldest_uses() const;

    /// A ready block of the size that has gone longest without being asked for; or null.
    [[nodiscard]] block_ptr evict_ready() noexcept;
    /// The longest-parked block, whose uses may still run; or null.
    [[nodiscard]] block_ptr evict_parked() noexcept;

private:
    struct bin {
        block* top = nullptr;
        std::uint64_t asked = 0;
    };

    void put(block_ptr memory) noexcept {
        bin& target = bins_[size_class(memory->reserved).number];
        ready_bytes_ += memory->reserved;
        memory->next = target.top;
        target.top = memory.release();
    }

    void park(block_ptr memory);

    block_ptr pop(bin& from) noexcept {
        if (from.top == nullptr) return nullptr;
        ready_bytes_ -= from.top->reserved;
        return block_ptr(std::exchange(from.top, from.top->next));
    }

    std::array<bin, size_class(size_class::largest).number + 1> bins_;
    std::deque<block_ptr> parked_;
    std::size_t ready_bytes_ = 0;
    std::size_t parked_bytes_ = 0;
    std::uint64_t clock_ = 0;
    std::size_t next_probe_ = 0;
};

} // namespace ferry::detail
