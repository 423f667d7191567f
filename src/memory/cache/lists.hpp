#pragma once

// Blocks without an owner. Whoever has a list does the locking.

#include "memory/block.hpp"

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

/// Cached blocks by size class. It never calls the driver.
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

/// Pending blocks, whose uses are frozen. It queries their events, and touches no stream.
class pending_list {
public:
    [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }
    [[nodiscard]] const block& oldest() const noexcept { return *blocks_.front(); }

    void insert(block_ptr memory) {
        Expects(memory->is(block_state::pending));
        bytes_ += blocks_.emplace_back(std::move(memory))->reserved;
    }

    /// Gives `use` the blocks that have finished, looking at a bounded number that have not.
    template <class Use> void collect_completed(const Use& use) {
        // Blocks mostly finish in order. The roaming probe finds those behind a stalled stream's.
        for (const bool probes : {false, true}) {
            const std::size_t i =
                probes && blocks_.size() > 1 ? 1 + probes_++ % (blocks_.size() - 1) : 0;
            while (i < blocks_.size() && probes == (i != 0) && blocks_[i]->uses.finished())
                use(remove(i));
        }
    }

    /// The newest block; or null.
    [[nodiscard]] block_ptr evict() {
        return blocks_.empty() ? nullptr : remove(blocks_.size() - 1);
    }

private:
    block_ptr remove(std::size_t i) {
        block_ptr memory = std::move(blocks_[i]);
        blocks_.erase(blocks_.begin() + static_cast<std::ptrdiff_t>(i));
        bytes_ -= memory->reserved;
        return memory;
    }

    std::deque<block_ptr> blocks_;
    std::atomic<std::size_t> bytes_ = 0;
    std::size_t probes_ = 0;
};

/// Moves all of a list's blocks to `out`.
template <class List> void evict_all(List& list, std::vector<block_ptr>& out) {
    while (block_ptr memory = list.evict()) out.push_back(std::move(memory));
}

} // namespace ferry::detail
