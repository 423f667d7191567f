// FERRY_SYNC: waits around each operation, so that a fault names the call that caused it.

#include "diagnostics/diagnostics.hpp"
#include "transfer/submission.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

void rule_out_earlier_fault(stream_state& stream) {
    try {
        stream.synchronize();
    } catch (const error& earlier) {
        throw error(earlier.code(), text(earlier.what(), " The failed work was queued before this "
                                                         "call, and not by ferry."));
    }
}

class synchronizer final : public observer {
    void work_began(submission& work) override {
        rule_out_earlier_fault(work.given() != nullptr ? *work.given() : work.stream());
    }
    void work_queued(submission& work, const work_summary& /*summary*/) override { work.drain(); }
    void declaring(const operand& /*used*/, const shape& /*rows*/, bool /*writes*/,
                   stream_state& stream) override {
        if (!stream.capturing()) rule_out_earlier_fault(stream);
    }
};

} // namespace

std::unique_ptr<observer> make_synchronizer() { return std::make_unique<synchronizer>(); }

} // namespace ferry::inline FERRY_ABI::detail
