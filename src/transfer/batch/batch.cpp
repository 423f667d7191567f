#include "transfer/batch/batch.hpp"

#include "memory/foreign.hpp"
#include "runtime/copy_pool.hpp"
#include "streams/device_streams.hpp"

#include <cstring>

namespace ferry::detail {
namespace {

using packed_row = batch_plan::packed_row;

template <class Move>
void for_each_row(gsl::span<const packed_row> rows, std::size_t bytes, const Move& move) {
    if (rows.empty()) return;
    shape all(bytes / rows.size());
    all.push({rows.size(), 0, 0});
    const unsigned threads = threads_for(threads_wanted(all));
    const std::size_t step = ceil_div(rows.size(), std::size_t{threads} * 4);
    parallel_for(ceil_div(rows.size(), step), threads, [&](std::size_t i) {
        for (const packed_row& row : rows.subspan(i * step, std::min(step, rows.size() - i * step)))
            move(row);
    });
}

/// Threads share the entries tile by tile, so that no long one keeps the others waiting.
void copy_within_host(const batch_plan& plan) {
    const auto& tiles = plan.within_host;
    const std::size_t wanted = std::min(tiles.size(), 2 * threads_wanted(shape(plan.host_bytes)));
    parallel_for(tiles.size(),
                 plan.host_bytes <= threshold::one_thread_batch_bytes ? 1 : threads_for(wanted),
                 [&](std::size_t i) { copy_rows(tiles[i].dst, tiles[i].src, tiles[i].rows); });
}

/// For a back end that has no way to take the pieces together.
void queue_each(std::span<const piece> pieces, std::byte* scratch, stream_handle s) {
    copy_ops& copies = *driver().copies;
    for (const piece& p : pieces) {
        const typed_pointer dst{p.to(scratch), space::device, s.device};
        const typed_pointer src{const_cast<std::byte*>(p.from(scratch))}; // NOLINT: only read
        check(p.src_is_pageable ? copies.copy(copy_kind::host_to_device, dst, src, p.bytes, s)
                                : copies.copy_strided(dst.address, src.address, shape(p.bytes), s));
    }
}

void run_alone(copy_task task, stream_state* stream) {
    // The pages of plain memory may have been locked or unlocked since the entry was added.
    for (operand* side : {&task.dst, &task.src}) {
        if (side->plain())
            *side = resolve(bytes_region(side->at.address, space::host, side->bytes), "an entry");
    }
    const std::array operands{&std::as_const(task).dst, &std::as_const(task).src};
    submission work(stream, operands);
    submit_copy(task, work);
}

/// Null if there is no scratch memory for it; the pieces then travel as kernel arguments.
scratch_ptr upload_table(std::span<const piece> pieces, int device) {
    scratch_ptr table = ctx().memory[device].device_scratch.acquire(pieces.size_bytes());
    if (!table) return nullptr;
    stream_state& own = private_stream(device);
    const typed_pointer src{
        const_cast<std::byte*>(std::as_bytes(pieces).data())}; // NOLINT: only read
    queue_by_driver(copy_kind::host_to_device, table->base, src, shape(pieces.size_bytes()),
                    own.handle());
    own.synchronize();
    return table;
}

/// False, with nothing done, if there is no scratch memory for it.
bool run_round(const batch_plan& plan, block* table, const batch_plan::round& part,
               submission& work) {
    const auto pieces = std::span(plan.pieces).subspan(part.first_piece, part.pieces);
    const auto queue = [&](std::byte* scratch, stream_handle s) {
        copy_ops& copies = *driver().copies;
        const auto launch = [&](const piece* on_device) {
            if (!supported(copies.copy_pieces(pieces, on_device, scratch, s)))
                queue_each(pieces, scratch, s);
        };
        if (!part.listed.empty() && !supported(copies.copy_list(part.listed, scratch, s)))
            queue_each(part.listed, scratch, s);
        if (pieces.empty()) return;
        // A graph must not depend on the batch's life, so it gets the pieces by value.
        if (table == nullptr || work.capturing()) return launch(nullptr);
        work.queue_through(table, [&](stream_handle) {
            launch(reinterpret_cast<const piece*>(table->base.address) + part.first_piece);
        });
    };
    if (part.scratch_bytes == 0) return queue(nullptr, work.queueing()), true;

    scratch_ptr scratch = work.pinned_scratch(part.scratch_bytes);
    if (!scratch) { // this stream's earlier rounds may hold them all
        work.drain();
        scratch = work.pinned_scratch(part.scratch_bytes);
    }
    if (!scratch) return false;
    std::byte* const base = scratch->base.address;
    for_each_row(part.packs, part.scratch_bytes,
                 [&](const packed_row& r) { std::memcpy(base + r.offset, r.plain, r.bytes); });
    work.queue_through(scratch.get(), [&](stream_handle s) { queue(base, s); });
    if (!part.unpacks.empty()) work.drain();
    for_each_row(part.unpacks, part.scratch_bytes,
                 [&](const packed_row& r) { std::memcpy(r.plain, base + r.offset, r.bytes); });
    return true;
}

} // namespace

void batch_state::add(copy_task task, call_site site) {
    summary_.reset();
    const bool empty = task.rows.width == 0 && task.dst.at.address != task.src.at.address;
    borrow(task.dst, !empty);
    borrow(task.src, !empty);
    entries_.push_back({task.dst, task.src, task.rows.width,
                        task.rows.flat() ? nullptr : std::make_unique<shape>(task.rows),
                        task.element_size, task.kind, site});
}

void batch_state::borrow(operand& side, bool moves_bytes) {
    block* const owner = side.owner;
    // A plain range may outlive the guard that pins it now, so each run looks for guards.
    if (side.plain() && owner != nullptr && owner->from == origin::external &&
        owner->where() == space::pinned)
        side = {{.at = {side.at.address}, .bytes = side.bytes}};
    if (!moves_bytes || side.bytes == 0) side.owner = nullptr;
    if (side.owner == nullptr) return;
    auto found = loans_.find(owner);
    if (found == loans_.end()) {
        const block_ref held = side.looked_up ? side.looked_up : owner->self;
        found = loans_.emplace(owner, loan{held, owner->generation, entries_.size()}).first;
    }
    const std::byte* const end = std::min(side.at.address + side.bytes, owner->data + owner->bytes);
    found->second.end = std::max(found->second.end, end);
}

void batch_state::check_loans() const {
    for (const auto& [memory, borrowed] : loans_) {
        if (memory->is(block_state::live) && memory->generation == borrowed.generation &&
            borrowed.end <= memory->data + memory->bytes)
            continue;
        fail(errc::misuse, "entry ", borrowed.entry, " (", entries_[borrowed.entry].site,
             ") borrows a span that has since been destroyed, or moved by a resize. Build the "
             "batch again.");
    }
}

const batch_state::summary& batch_state::summarise() {
    const std::scoped_lock held(mutex_);
    if (summary_) return *summary_;
    check_entries_apart(entries_);
    auto made = std::make_unique<summary>();
    using kind = std::tuple<const block*, space, space, int>;
    std::map<kind, std::pair<operand_info, std::vector<byte_range>>> groups;
    for (const batch_entry& entry : entries_) {
        if (entry.width == 0 && entry.dst.at.address != entry.src.at.address) continue;
        made->bytes += entry.rows().bytes();
        if (entry.dst.at.where == space::pinned && entry.src.at.where == space::pinned)
            made->has_pinned_pair = true;
        for (const operand_info* side : {&entry.dst, &entry.src}) {
            auto& [first, ranges] =
                groups[{side->owner, side->claimed, side->at.where, side->at.device}];
            if (ranges.empty()) first = *side;
            first.partly_locked = first.partly_locked || side->partly_locked;
            // All of a block is its owner's, so there one range will do.
            const byte_range next = side->range();
            if (side->owner == nullptr || ranges.empty()) ranges.push_back(next);
            ranges.back() = {std::min(ranges.back().begin, next.begin),
                             std::max(ranges.back().end, next.end)};
        }
    }
    for (auto& [key, group] : groups) {
        const footprint& parts = made->footprints.emplace_back(std::move(group.second));
        made->list.push_back(&made->operands.emplace_back(operand{group.first, nullptr, &parts}));
        if (group.first.plain()) made->plain.push_back(parts);
    }
    return *(summary_ = std::move(made));
}

const batch_state::prepared_plan& batch_state::plan_for(const batch_plan::inputs& run) {
    const std::scoped_lock held(mutex_);
    const auto found = summary_->plans.find(run);
    if (found != summary_->plans.end()) return found->second;
    prepared_plan made{batch_plan(entries_, run), nullptr};
    if (made.plan.pieces.size() > pieces_per_launch)
        made.table = upload_table(made.plan.pieces, run.device);
    return summary_->plans.emplace(run, std::move(made)).first->second;
}

void batch_state::run(stream_state* stream) {
    check_loans();
    const summary& all = summarise();
    const host_range_locks::guard against_pin(
        driver_in_use() ? all.plain : gsl::span<const footprint>(), false);
    submission work(stream, all.list);
    batch_plan::inputs run;
    if (work.has_stream()) {
        // One thread cannot copy much pinned memory as fast as the device does.
        const auto host_keeps_up = [&] {
            return threads_wanted(shape(all.bytes)) == 0 || threads_for(2) > 1;
        };
        run = {work.stream().device(), !work.capturing() && !work.stream().is_default(),
               all.has_pinned_pair && host_keeps_up() && work.may_wait(),
               std::ranges::any_of(
                   all.list, [](const operand* o) { return o->pageable() && o->reachable(); })};
    }
    const auto elsewhere = [&](const operand* o) {
        return o->on_device() && o->at.device != run.device;
    };
    if (work.capturing() && std::ranges::any_of(all.list, elsewhere))
        refuse_capture("a batch over several devices", "Make one batch for each device.");
    const prepared_plan& ready = plan_for(run);
    const batch_plan& plan = ready.plan;
    const auto tell_observers = [&](auto method) {
        if (!observed() || work.capturing()) return;
        for (const batch_entry& entry : entries_) notify(method, entry.task(), stream);
    };
    tell_observers(&observer::copying);

    if (run.locked || plan.packs_reachable_memory || !plan.within_host.empty()) work.drain();
    copy_within_host(plan);
    if (plan.reads_plain) work.wait_for_host_functions();
    const bool together = std::ranges::all_of(plan.rounds, [&](const batch_plan::round& part) {
        return run_round(plan, ready.table.get(), part, work);
    });
    if (plan.alone.size() != entries_.size()) work.finish({"batch", "kernel", plan.bytes_together});
    if (together) {
        for (const batch_entry* entry : plan.alone) run_alone(entry->task(), stream);
    } else { // the entries are apart, so copying some again does no harm
        for (const batch_entry& entry : entries_) run_alone(entry.task(), stream);
    }
    tell_observers(&observer::copied);
}

} // namespace ferry::detail
