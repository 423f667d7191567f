#include "transfer/batch_state.hpp"

#include "memory/index.hpp"
#include "memory/reclaim.hpp"
#include "runtime/crew.hpp"
#include "runtime/driver.hpp"
#include "runtime/machine.hpp"
#include "runtime/streams.hpp"
#include "transfer/copy.hpp"
#include "transfer/direct.hpp"
#include "transfer/layout.hpp"

#include <algorithm>
#include <cstring>

namespace ferry::detail {
namespace {

using parcel = batch_plan::parcel;

template <class Move>
void for_each_parcel(std::span<const parcel> parcels, std::size_t bytes, const Move& move) {
    if (parcels.empty()) return;
    shape all(bytes / parcels.size());
    all.push({parcels.size(), 0, 0});
    const unsigned threads = threads_for(threads_wanted(all));
    const std::size_t step = ceil_div(parcels.size(), std::size_t{threads} * 4);
    parallel_for(ceil_div(parcels.size(), step), threads, [&](std::size_t i) {
        std::ranges::for_each(parcels.subspan(i * step, std::min(step, parcels.size() - i * step)),
                              move);
    });
}

/// Threads share the entries tile by tile, so that no long one keeps the others waiting.
void copy_within_host(const batch_plan& plan) {
    // Up to here one core keeps it all in its own cache, which threads that take turns cannot.
    constexpr std::size_t most_alone_bytes = 512 * KiB;
    const std::span<const batch_plan::host_tile> tiles = plan.within_host;
    const std::size_t wanted = 2 * threads_wanted(shape(plan.host_bytes));
    const unsigned threads =
        plan.host_bytes <= most_alone_bytes ? 1 : threads_for(std::min(tiles.size(), wanted));
    parallel_for(tiles.size(), threads,
                 [&](std::size_t i) { copy_rows(tiles[i].dst, tiles[i].src, tiles[i].rows); });
}

/// Whether the host copies so much pinned memory as fast as the device, which one core cannot.
bool host_keeps_up(std::size_t bytes) {
    return threads_wanted(shape(bytes)) == 0 || usable_cores() > 1;
}

/// If the back end has no way to take the pieces together, it gets them one by one.
void check_or_queue_each(const status& together, std::span<const piece> pieces, std::byte* scratch,
                         stream_handle s) {
    if (together.code != outcome::unsupported) return check(together);
    for (const piece& p : pieces) {
        const place dst{p.to(scratch), space::device, s.device};
        const place src{const_cast<std::byte*>(p.from(scratch))}; // NOLINT: only read
        p.src_is_pageable ? queue_by_driver(copy_kind::host_to_device, dst, src, shape(p.bytes), s)
                          : queue_by_kernel(dst, src, shape(p.bytes), s);
    }
}

/// Makes one operand stand for another too.
void widen(operand& whole, const operand& side) noexcept {
    whole.bytes = hull(whole.range(), side.range()).size();
    whole.at.address = std::min(whole.at.address, side.at.address);
    whole.partly_locked = whole.partly_locked || side.partly_locked;
}

/// Null if there is no memory for it; the pieces then travel as kernel arguments.
owned_block upload_table(std::span<const piece> pieces, int device) {
    owned_block table = try_allocate_scratch(space::device, device, pieces.size_bytes());
    if (!table) return nullptr;
    auto* const bytes = const_cast<std::byte*>(std::as_bytes(pieces).data()); // NOLINT: only read
    timeline& line = private_stream(device);
    run_announced({copy_kind::host_to_device,
                   {table->base, table.get(), space::device},
                   {{bytes}},
                   shape(pieces.size_bytes()),
                   1},
                  &line);
    line.synchronize();
    return table;
}

} // namespace

void batch_state::add(job work, call_site site) {
    for (operand* side : {&work.dst, &work.src}) {
        // A plain range may outlive the guard that pins it now, so each run looks for guards.
        const block* const owner = side->owner;
        if (side->plain() && owner != nullptr && owner->from == supplier::lender &&
            owner->where() == space::pinned)
            *side = {.at = {side->at.address}, .bytes = side->bytes};
    }
    entries_.emplace_back(work, site);
    if (!plans_.empty()) {
        last_used_ = nullptr;
        plans_.clear();
    }
    if (work.dst.at.address != work.src.at.address && work.rows.width == 0) return; // empty
    borrow(work.dst);
    borrow(work.src);
    bytes_ += work.rows.bytes();
    if (work.dst.at.where == space::pinned && work.src.at.where == space::pinned)
        has_pinned_pair_ = true;
}

void batch_state::borrow(const operand& side) {
    if (side.owner == nullptr || side.owner->from == supplier::none) {
        const auto alike = std::ranges::find_if(unowned_, [&](const operand& o) {
            return o.claimed == side.claimed && o.at.where == side.at.where &&
                   o.at.device == side.at.device;
        });
        if (alike != unowned_.end()) return widen(*alike, side);
        operands_.push_back(&unowned_.emplace_back(side));
        unowned_.back().owner = nullptr;
        return;
    }
    const std::byte* const end =
        std::min(side.at.address + side.bytes, side.owner->data + side.owner->bytes);
    const auto [found, is_new] = loans_.try_emplace(
        side.owner->serial,
        loan{side, side.owner->generation, side.owner->base.address, end, entries_.size() - 1});
    loan& terms = found->second;
    terms.end = std::max(terms.end, end);
    widen(terms.whole, side);
    if (is_new) {
        operands_.push_back(&terms.whole);
    } else if (terms.whole.plain() != side.plain()) {
        // Borrowed both as plain memory and as pinned: both sets of rules apply.
        borrow({.at = side.at, .bytes = side.bytes});
        terms.whole.claimed = side.owner->where();
    }
}

void batch_state::check_loans() const {
    for (const auto& [serial, terms] : loans_) {
        const block* const now = terms.whole.owner;
        if (index::holds(now, terms.start) && now->serial == serial &&
            now->generation == terms.generation && terms.end <= now->data + now->bytes) {
            continue;
        }
        fail(errc::misuse, "entry ", terms.entry, " (", entries_[terms.entry].site,
             ") borrows a span that has since been destroyed, or moved by a resize. Build the "
             "batch again.");
    }
}

const batch_state::prepared& batch_state::plan_for(const batch_plan::terms& run) {
    const auto* const last = last_used_.load(std::memory_order_acquire);
    return last != nullptr && last->first == run ? last->second : prepare(run);
}

[[gnu::noinline]] const batch_state::prepared& batch_state::prepare(const batch_plan::terms& run) {
    const std::scoped_lock held(mutex_);
    auto found = plans_.find(run);
    if (found == plans_.end()) {
        check_entries_apart(entries_);
        prepared made{batch_plan(entries_, run), nullptr};
        if (made.plan.pieces.size() > pieces_per_launch) {
            made.table = upload_table(made.plan.pieces, run.device);
        }
        found = plans_.emplace(run, std::move(made)).first;
    }
    last_used_.store(&*found, std::memory_order_release);
    return found->second;
}

void batch_state::run_round(const prepared& ready, const batch_plan::round& part,
                            submission& order) const {
    timeline& line = order.line();
    const auto pieces = std::span(ready.plan.pieces).subspan(part.first_piece, part.pieces);
    // A graph must not depend on the batch's life, so it gets the pieces by value.
    const bool by_table = ready.table && !order.capturing();
    const auto queue = [&](std::byte* scratch) {
        copy_ops& copies = *driver().copies;
        const stream_handle s = line.handle();
        const auto launch = [&](const piece* table) {
            check_or_queue_each(copies.copy_pieces(pieces, table, scratch, s), pieces, scratch, s);
        };
        order.queueing();
        if (!part.listed.empty())
            check_or_queue_each(copies.copy_list(part.listed, scratch, s), part.listed, scratch, s);
        if (pieces.empty()) return;
        if (!by_table) return launch(nullptr);
        order.queueing_through(*ready.table, [&] {
            launch(reinterpret_cast<const piece*>(ready.table->data) + part.first_piece);
        });
    };
    if (part.scratch_bytes == 0) return queue(nullptr);

    const owned_block scratch = insist(space::pinned, line.device(), part.scratch_bytes,
                                       [&] { return order.take_scratch(part.scratch_bytes); });
    std::byte* const base = scratch->data;
    for_each_parcel(part.packs, part.scratch_bytes,
                    [&](const parcel& p) { std::memcpy(base + p.offset, p.plain, p.bytes); });
    order.queueing_through(*scratch, [&] { queue(base); });
    if (!part.unpacks.empty()) order.drain();
    for_each_parcel(part.unpacks, part.scratch_bytes,
                    [&](const parcel& p) { std::memcpy(p.plain, base + p.offset, p.bytes); });
}

void batch_state::run(timeline* stream) {
    check_loans();
    submission order(stream, operands_);
    batch_plan::terms run{0, false, false, false};
    if (order.has_line()) {
        const stream_handle s = order.line().handle();
        const auto is_locked = [](const operand* o) { return o->pageable() && o->reachable(); };
        run = {s.device, !order.capturing() && s.native != nullptr,
               has_pinned_pair_ && host_keeps_up(bytes_) && order.may_wait(),
               std::ranges::any_of(operands_, is_locked)};
    }
    const prepared& ready = plan_for(run);
    if (order.capturing() && std::ranges::any_of(operands_, [&](const operand* o) {
            return o->on_device() && o->at.device != order.line().device();
        })) {
        refuse_capture("a batch over several devices", "Make one batch for each device.");
    }
    if (journal::open()) {
        for (const batch_entry& entry : entries_) announce(entry.work(), order);
    }

    if (run.locked || ready.plan.packs_reachable_memory || !ready.plan.within_host.empty())
        order.drain();
    if (!ready.plan.within_host.empty()) copy_within_host(ready.plan);
    if (ready.plan.reads_plain) order.await_host_functions();
    for (const batch_plan::round& part : ready.plan.rounds) run_round(ready, part, order);
    std::size_t together = bytes_;
    for (const job& work : ready.plan.alone) together -= work.rows.bytes();
    if (ready.plan.alone.size() != entries_.size()) order.finish("batch", "kernel", together);

    for (job work : ready.plan.alone) {
        work.dst = resolve_again(work.dst, "a destination");
        work.src = resolve_again(work.src, "a source");
        run_announced(work, stream);
    }
    if (journal::open()) {
        for (const batch_entry& entry : entries_) announce_outcome(entry.work(), stream);
    }
}

} // namespace ferry::detail
