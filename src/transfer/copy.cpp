#include "transfer/copy.hpp"

#include "runtime/crew.hpp"
#include "runtime/driver.hpp"
#include "runtime/host_function.hpp"
#include "runtime/machine.hpp"
#include "runtime/settings.hpp"
#include "transfer/direct.hpp"
#include "transfer/layout.hpp"
#include "transfer/on_host.hpp"
#include "transfer/staging.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

void by_driver(const job& work, submission& order) {
    if (work.src.pageable()) order.await_host_functions();
    order.queueing();
    queue_by_driver(work.kind, work.dst.at, work.src.at, work.rows, order.line().handle());
}

route take(route way, const job& work, submission& order) {
    switch (way) {
    case route::none: return way;
    case route::host:
        order.drain();
        copy_on_host(work.dst.at.address, work.src.at.address, work.rows);
        return way;
    case route::kernel:
        order.queueing();
        queue_by_kernel(work.dst.at, work.src.at, work.rows, order.line().handle());
        return way;
    case route::packed:
        if (copy_packed(work, order)) return way;
        break;
    case route::staged:
        if (copy_staged(work, order)) return way;
        break;
    [[likely]] case route::driver:
        break;
    }
    by_driver(work, order);
    return route::driver;
}

route quickest_route(const situation& at, const shape& rows) {
    const route way = choose_route(at, rows);
    // The second of several copies in a row wakes the threads for the rest.
    return way == route::staged && follows_pause() && !repays_waking(at, rows) ? route::driver
                                                                               : way;
}

void carry_out(const job& work, submission& order, std::optional<route> forced) {
    situation at = situation_of(work);
    if (at.dst == space::pinned && at.src == space::pinned) {
        at.may_wait = work.must_complete() || order.may_wait();
    }
    // Asking costs a system call, which only a long copy can afford.
    const bool long_on_host =
        threads_wanted(work.rows) > 1 &&
        (std::min(at.dst, at.src) == space::host || std::max(at.dst, at.src) == space::pinned);
    at.one_core = long_on_host && order.has_line() && usable_cores() == 1;
    const route taken = take(forced ? *forced : quickest_route(at, work.rows), work, order);
    if (taken != route::none && work.must_complete()) order.drain();
    order.finish(name_of(work.kind), name_of(taken), work.rows.bytes());
}

/// Has the checker look at a download of `no_init` memory when it has arrived.
[[gnu::cold, gnu::noinline]] void inspect_arrival(const job& work, timeline* stream) {
    const block* const source = work.src.owner;
    const bool downloads = work.dst.claimed <= space::pinned && work.src.claimed >= space::device;
    if (!downloads || source == nullptr || !source->began_uninitialised) return;
    auto inspect = [arrival = data_arrived{call::current()->site, work.src.name("the source"),
                                           source->made_at, work.dst.at.address, work.rows,
                                           work.element_size}] { journal::note(arrival); };
    if (stream == nullptr || work.dst.plain()) return inspect();
    if (work.dst.owner == nullptr) return; // nothing would keep its memory alive until then
    enqueue(*stream, std::make_unique<host_task_for<decltype(inspect)>>(std::move(inspect)),
            std::make_shared<mailbox>());
    work.dst.owner->uses.note(*stream, stream->mark());
}

} // namespace

situation situation_of(const job& work) noexcept {
    return {.dst = work.dst.at.where,
            .src = work.src.at.where,
            .two_devices = work.dst.on_device() && work.src.on_device() &&
                           work.dst.at.device != work.src.at.device,
            .partly_locked = work.dst.partly_locked || work.src.partly_locked,
            .no_bus = driver_in_use() && driver().no_bus,
            .address_bits = bits_of(work.dst.at.address) | bits_of(work.src.at.address)};
}

void announce(const job& work, const submission& order) {
    if (!journal::open()) return;
    order.announce(work.src, reversed(work.rows), false, "the source");
    order.announce(work.dst, work.rows, true, "the destination");
}

void announce_outcome(const job& work, timeline* stream) {
    if (!current_settings().check || work.rows.width == 0) return;
    if (stream != nullptr && stream->capturing()) return;
    if (stream != nullptr && work.must_complete()) journal::note(stream_awaited{stream->facts()});
    inspect_arrival(work, stream);
}

void run_copy(const job& work, timeline* stream) {
    const std::array operands{&work.dst, &work.src};
    submission order(stream, operands);
    announce(work, order);
    carry_out(work, order, std::nullopt);
    announce_outcome(work, stream);
}

[[gnu::noinline]] void run_announced(const job& work, timeline* stream,
                                     std::optional<route> forced) {
    const std::array operands{&work.dst, &work.src};
    submission order(stream, operands);
    carry_out(work, order, forced);
}

} // namespace ferry::detail
