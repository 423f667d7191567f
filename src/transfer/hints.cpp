#include "transfer/hints.hpp"

#include "runtime/driver.hpp"
#include "transfer/layout.hpp"
#include "transfer/submission.hpp"

namespace ferry::detail {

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
