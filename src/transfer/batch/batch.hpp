#pragma once

#include "transfer/batch/plan.hpp"

#include <map>

namespace ferry::detail {

/// A batch's entries, the blocks that they borrow, and its plan for each kind of run so far.
class batch_state {
public:
    void add(copy_task task, call_site site);
    [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }

    /// Several threads may run one batch at once.
    void run(stream_state* stream);

private:
    /// One owner's memory, as it was when an entry first borrowed it.
    struct loan {
        block_ref memory;
        std::uint64_t generation;
        std::size_t entry;
        const std::byte* end = nullptr; ///< Of what is borrowed.
    };

    struct prepared_plan {
        batch_plan plan;
        scratch_ptr table; ///< The pieces, on the device. Never changed, so runs can share it.
    };

    /// What the first run works out, until the next `add`.
    struct summary {
        /// One for each block, and for each space and device of the memory that has none.
        std::deque<operand> operands;
        std::deque<footprint> footprints;
        std::vector<const operand*> list;
        std::vector<footprint> plain;
        std::size_t bytes = 0;
        bool has_pinned_pair = false;
        std::map<batch_plan::inputs, prepared_plan> plans;
    };

    void borrow(operand& side, bool moves_bytes);
    void check_loans() const;
    const summary& summarise();
    const prepared_plan& plan_for(const batch_plan::inputs& run);

    batch_entries entries_;
    std::map<const block*, loan> loans_;
    std::mutex mutex_;
    std::unique_ptr<summary> summary_;
};

} // namespace ferry::detail
