#include "transfer/fill.hpp"

#include "memory/blocks.hpp"
#include "runtime/driver.hpp"
#include "runtime/streams.hpp"
#include "transfer/job.hpp"
#include "transfer/on_host.hpp"
#include "transfer/submission.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

/// A shorter pattern that repeats to the same bytes, if there is one that the driver's memset takes.
std::span<const std::byte> shortest(std::span<const std::byte> value) {
    for (const std::size_t period : {std::size_t{1}, std::size_t{4}}) {
        if (value.size() % period == 0 &&
            std::ranges::equal(value.subspan(period), value.first(value.size() - period))) {
            return value.first(period);
        }
    }
    return value;
}

} // namespace

void run_fill(const region& dst, const void* value, timeline* stream) {
    const operand target = resolve(dst, "the destination");
    const shape rows = distinct_rows(dst);
    const auto pattern = shortest({static_cast<const std::byte*>(value), dst.element_size});
    const std::array operands{&target};
    submission order(stream, operands);
    order.announce(target, rows, true, "the destination");

    const bool on_host = target.plain() || (target.at.where == space::pinned && order.may_wait());
    if (rows.width != 0 && on_host) {
        const std::vector kept(pattern.begin(), pattern.end()); // the value may be an element
        order.drain();
        fill_on_host(target.at.address, rows, kept);
    } else if (rows.width != 0) {
        order.queueing();
        check(driver().copies->fill(target.at, rows, pattern, order.line().handle()));
    }
    order.finish("fill", on_host ? "host" : "device", rows.bytes());
    if (stream != nullptr && target.plain() && rows.width != 0) {
        journal::note(stream_awaited{stream->facts()});
    }
}

void initialise(block& memory, std::size_t bytes, std::span<const std::byte> value,
                timeline* stream) {
    const auto pattern = shortest(value);
    if (bytes == 0 || (is_fresh(memory) && pattern.size() == 1 && pattern[0] == std::byte{0})) return;
    if (memory.where() == space::host || memory.where() == space::pinned) {
        memory.uses.await(use_list::scope::for_life); // a user's allocator may be stream-ordered
        return fill_on_host(memory.data, shape(bytes), pattern);
    }

    const operand target{{memory.data, memory.where(), memory.device()}, &memory, memory.where()};
    const std::array operands{&target};
    submission order(stream != nullptr ? stream : &private_stream(memory.device()), operands);
    order.queueing(stream == nullptr);
    check(driver().copies->fill(target.at, shape(bytes), pattern, order.line().handle()));
    order.finish("fill", "device", 0);
    if (stream != nullptr && !order.capturing()) memory.uses.born(*stream, stream->mark());
}

} // namespace ferry::detail
