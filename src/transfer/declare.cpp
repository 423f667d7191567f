#include "transfer/declare.hpp"

#include "memory/foreign_uses.hpp"
#include "runtime/driver.hpp"
#include "runtime/settings.hpp"
#include "runtime/streams.hpp"
#include "transfer/submission.hpp"

namespace ferry::detail {

void run_declare(const region& used, timeline* stream) {
    const operand target = resolve(used, "the view");
    if (target.at.address == nullptr) return;
    const std::array operands{&target};
    timeline& line = stream != nullptr
                         ? *stream
                         : default_stream(resolve_device(device_for(operands, current_device)));
    const bool capturing = line.capturing();
    if (capturing && line.handle().native == nullptr) {
        refuse_capture("a launch on the default stream", "Pass the capturing stream to on().");
    }
    if (current_settings().sync && !capturing) rule_out_earlier_fault(line);
    if (journal::open() && !capturing) {
        const stream_facts facts = line.facts();
        journal::note(memory_used{&facts, target.owner, target.name("the span"), target.at.address,
                                  rows_of(used), used.writable, true});
    }
    if (target.owner == nullptr) {
        if (!capturing && foreign_uses::needed_for(line))
            foreign_uses::declare(target.range(), line);
        return;
    }
    target.owner->uses.order_birth_before(line);
    if (capturing) share_with_graph(*target.owner, line);
    target.owner->uses.declare(line, !capturing); // a captured launch runs only with its graph
}

} // namespace ferry::detail
