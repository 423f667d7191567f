#include "transfer/hints.hpp"

#include "memory/blocks.hpp"
#include "runtime/driver.hpp"
#include "runtime/settings.hpp"
#include "runtime/streams.hpp"
#include "transfer/layout.hpp"
#include "transfer/submission.hpp"

namespace ferry::detail {

void come_after_uses(block& memory, timeline* line) {
    if (memory.where() == space::host || memory.bytes == 0) return;
    for (const moment& m : all_uses(memory)) {
        line != nullptr ? line->order_after(*m.line, m.at) : m.line->wait(m.at);
    }
    const stream_facts facts = line != nullptr ? line->facts() : stream_facts{};
    journal::note(span_awaited{&memory, line != nullptr ? &facts : nullptr});
}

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
    if (target.owner == nullptr) return;
    target.owner->uses.order_birth_before(line);
    target.owner->uses.declare(line, !capturing); // a captured launch runs only with its graph
}

void run_prefetch(const region& range, space to, timeline* stream) {
    if (to != space::host && to != space::device) {
        fail(errc::wrong_space, "managed pages can move to space::host or space::device, not to ",
             name_of(to), '.');
    }
    const operand target = resolve(range, "the range");
    const std::size_t bytes = reach(rows_of(range));
    const std::array operands{&target};
    submission order(stream, operands);
    if (order.capturing()) refuse_capture("a prefetch", "Prefetch before launching the graph.");
    if (bytes != 0) {
        order.queueing();
        check(driver().memory->prefetch(target.at, bytes, to, order.line().handle()));
    }
    order.finish("prefetch", name_of(to), bytes);
}

void run_advise(const region& range, advice hint) {
    const operand target = resolve(range, "the range");
    const std::size_t bytes = reach(rows_of(range));
    if (bytes != 0) check(driver().memory->advise(target.at, bytes, hint));
}

} // namespace ferry::detail
