#pragma once

#include "memory/block.hpp"

#include <bit>

namespace ferry::inline FERRY_ABI::detail {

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

/// Cached blocks by size class. It never calls the driver, and its user does the locking.
class free_list {
public:
    [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }

    /// The block that was inserted last; null if there is none.
    [[nodiscard]] block_ptr take(size_class wanted) noexcept {
        bins_[wanted.number].asked = ++clock_;
        return pop(bins_[wanted.number]);
    }

    void insert(block_ptr memory) noexcept {
        memory->step(block_state::pending, block_state::cached);
        bin& target = bins_[size_class(memory->reserved).number];
        bytes_ += memory->reserved;
        memory->next = target.top;
        target.top = memory.release();
    }

    /// A block of the size that has gone longest without being asked for; or null.
    [[nodiscard]] block_ptr evict() noexcept {
        return pop(*std::ranges::min_element(
            bins_, {}, [](const bin& b) { return std::pair(b.top == nullptr, b.asked); }));
    }

    void evict_all(std::vector<block_ptr>& out) {
        for (bin& each : bins_) {
            while (each.top != nullptr) out.emplace_back().reset(pop(each).release());
        }
    }

private:
    struct bin {
        block* top = nullptr;
        std::uint64_t asked = 0;
    };

    block_ptr pop(bin& from) noexcept {
        if (from.top == nullptr) return nullptr;
        bytes_ -= from.top->reserved;
        return block_ptr(std::exchange(from.top, from.top->next));
    }

    std::size_t bytes_ = 0;
    std::uint64_t clock_ = 0;
    std::array<bin, size_class(size_class::largest).number + 1> bins_;
};

} // namespace ferry::inline FERRY_ABI::detail
