#pragma once

#include "transfer/batch/plan.hpp"

#include <map>

namespace ferry::inline FERRY_ABI::detail {

/// A batch's entries, the blocks that they borrow, and its plan for each kind of run so far.
class batch_state {
public:
    void add(copy_kind kind, region& dst, region& src, call_site site);
    void add(region memory, std::unique_ptr<const file_side> file, call_site site);
    [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }

    /// Several threads may run one batch at once.
    void run(stream_state* stream);

private:
    /// The sides that lie in one block, or in memory of one space and device that has no block.
    struct group {
        operand all;
        std::size_t first_entry = 0;
        footprint touched;

        /// Whether its block still has its owner, and holds the range.
        [[nodiscard]] bool block_holds(byte_range range) const noexcept;
    };

    struct prepared_plan {
        batch_plan plan;
        scratch_ptr table; ///< The pieces, on the device. Never changed, so runs can share it.
    };

    static void find_owner(region& side, const group* likely);
    void append(const copy_task& task, std::unique_ptr<const file_side> file, call_site site);
    group& borrow(operand& side);
    void prepare_operands();
    const prepared_plan& plan_for(const batch_plan::inputs& run);

    batch_entries entries_;
    std::vector<const file_side*> files_;
    std::map<std::tuple<const block*, space, space, int>, group> groups_;
    std::array<const group*, 2> last_groups_{}; ///< Of the last entry's two sides.

    std::mutex mutex_; ///< For what the first runs work out, which lasts until the next `add`.
    std::vector<const operand*> operands_;
    std::vector<footprint> plain_;
    std::map<batch_plan::inputs, prepared_plan> plans_;
};

} // namespace ferry::inline FERRY_ABI::detail
