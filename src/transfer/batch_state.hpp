#pragma once

#include "memory/blocks.hpp"
#include "transfer/batch_plan.hpp"

#include <deque>
#include <map>

namespace ferry::detail {

class submission;

/// A batch's entries, the blocks that they borrow, and its plan for each kind of run so far.
class batch_state {
public:
    void add(job work, call_site site);
    [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }

    void run(timeline* stream);

private:
    /// One owner's memory, as it was when an entry first borrowed it.
    struct loan {
        operand whole;
        std::uint64_t generation;
        const std::byte* start; ///< Of the block.
        const std::byte* end;   ///< Of what is borrowed.
        std::size_t entry;
    };

    struct prepared {
        batch_plan plan;
        owned_block table; ///< The pieces, on the device. Never changed, so runs can share it.
    };

    void borrow(const operand& side);
    void check_loans() const;
    const prepared& plan_for(const batch_plan::terms& run);
    const prepared& prepare(const batch_plan::terms& run);
    void run_round(const prepared& ready, const batch_plan::round& part, submission& order) const;

    batch_entries entries_;
    std::map<std::uint64_t, loan> loans_; ///< By serial.
    /// One operand for each loan, and for each space and device of the memory that has none.
    std::vector<const operand*> operands_;
    std::deque<operand> unowned_;
    std::size_t bytes_ = 0;
    bool has_pinned_pair_ = false;

    std::mutex mutex_;
    std::map<batch_plan::terms, prepared> plans_;
    std::atomic<const decltype(plans_)::value_type*> last_used_ = nullptr; ///< Read with no lock.
};

} // namespace ferry::detail
