#include "transfer/batch/batch.hpp"

#include "memory/foreign.hpp"
#include "memory/index.hpp"
#include "runtime/copy_pool.hpp"
#include "runtime/settings.hpp"
#include "streams/device_streams.hpp"

#include <cstring>

namespace ferry::inline FERRY_ABI::detail {
namespace {

void copy_on_threads(std::span<const piece> rows, std::size_t bytes, std::byte* scratch) {
    if (rows.empty()) return;
    shape all(bytes / rows.size());
    all.push({rows.size(), 0, 0});
    const unsigned threads = threads_for(threads_wanted(all));
    const std::size_t step = ceil_div(rows.size(), threads * threshold::parts_per_thread);
    parallel_for(ceil_div(rows.size(), step), threads, [&](std::size_t i) {
        for (const piece& p : rows.subspan(i * step, std::min(step, rows.size() - i * step)))
            std::memcpy(p.to(scratch), p.from(scratch), p.bytes);
    });
}

void run_alone(const batch_entry& entry, stream_state* stream) {
    copy_task task = entry.task();
    // The pages of plain memory may have been locked or unlocked since the entry was added.
    for (operand* side : {&task.dst, &task.src}) {
        if (side->plain())
            *side = resolve(bytes_region(side->at.address, space::host, side->bytes), "an entry");
    }
    const std::array operands{&std::as_const(task).dst, &std::as_const(task).src};
    submission work(stream, operands);
    if (!entry.file) return submit_copy(task, work);
    run_with_files(std::array{&entry}, work);
    work.finish({"batch", "file", task.rows.bytes()});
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
            copies.copy_pieces(pieces, on_device, scratch, s);
        };
        if (!part.listed.empty()) copies.copy_list(part.listed, scratch, s);
        if (pieces.empty()) return;
        // A graph must not depend on the batch's life, so it gets the pieces by value.
        if (table == nullptr || work.capturing()) return launch(nullptr);
        work.queue_through(table, [&](stream_handle) {
            launch(reinterpret_cast<const piece*>(table->base.address) + part.first_piece);
        });
    };
    if (part.scratch_bytes == 0) return queue(nullptr, work.queueing()), true;

    scratch_ptr scratch = work.pinned_scratch(part.scratch_bytes);
    // This stream's earlier work may hold them all, and rule 4 lets such a batch wait for it.
    if (!scratch && (!part.unpacks.empty() || plan.bytes_together > MiB)) {
        work.drain();
        scratch = work.pinned_scratch(part.scratch_bytes);
    }
    if (!scratch) return false;
    std::byte* const base = scratch->base.address;
    copy_on_threads(part.packs, part.scratch_bytes, base);
    work.queue_through(scratch.get(), [&](stream_handle s) { queue(base, s); });
    if (!part.unpacks.empty()) work.drain();
    copy_on_threads(part.unpacks, part.scratch_bytes, base);
    return true;
}

} // namespace

bool batch_state::group::block_holds(byte_range range) const noexcept {
    const block& memory = *all.owner;
    return memory.is(block_state::live) && range.begin >= bits_of(memory.data) &&
           range.end <= bits_of(memory.data) + memory.bytes;
}

/// Most entries lie in the same blocks as the one before, and a lookup is half the cost of `add`.
void batch_state::find_owner(region& side, const group* likely) {
    if (side.owner == nullptr && likely != nullptr && likely->all.owner != nullptr &&
        likely->all.owner->where() == side.where && !ctx().index->has_external() &&
        likely->block_holds(range_at(side.data, std::max<std::size_t>(reach(rows_of(side)), 1))))
        side.owner = likely->all.owner;
}

void batch_state::add(copy_kind kind, region& dst, region& src, call_site site) {
    find_owner(dst, last_groups_[0]);
    find_owner(src, last_groups_[1]);
    copy_task task = check_copy(kind, dst, src);
    // A copy of memory to itself moves nothing, but is ordered like any other.
    if (task.rows.width != 0 || (task.dst.at.address == task.src.at.address && task.dst.bytes != 0))
        last_groups_ = {&borrow(task.dst), &borrow(task.src)};
    append(task, nullptr, site);
}

void batch_state::add(region memory, std::unique_ptr<const file_side> file, call_site site) {
    const bool is_destination = file->is.is_source;
    const group*& last = last_groups_.at(is_destination ? 0 : 1);
    find_owner(memory, last);
    copy_task task = check_dense_copy(memory, is_destination);
    if (task.rows.width != 0) last = &borrow(is_destination ? task.dst : task.src);
    files_.reserve(std::bit_ceil(files_.size() + 1));
    append(task, std::move(file), site);
    files_.push_back(entries_.back().file.get());
}

void batch_state::append(const copy_task& task, std::unique_ptr<const file_side> file,
                         call_site site) {
    operands_.clear();
    plain_.clear();
    plans_.clear();
    entries_.push_back({task.dst, task.src, task.rows.width,
                        task.rows.flat() ? nullptr : std::make_unique<shape>(task.rows),
                        task.element_size, task.kind, site, std::move(file)});
}

batch_state::group& batch_state::borrow(operand& side) {
    // A plain range may outlive the guard that pins it now, so each run looks for guards.
    if (side.plain() && side.owner != nullptr && side.owner->from == origin::external &&
        side.owner->where() == space::pinned)
        side = {{.at = {side.at.address}, .bytes = side.bytes}};
    group& mine = groups_[{side.owner, side.claimed, side.at.where, side.at.device}];
    if (mine.touched.bounds().empty()) {
        mine = {side, entries_.size(), {}};
        mine.all.looked_up = block_ref(side.owner);
        mine.all.parts = &mine.touched;
    }
    mine.all.partly_locked = mine.all.partly_locked || side.partly_locked;
    if (byte_range range = side.range(); side.owner != nullptr) {
        range.end = std::min(range.end, bits_of(side.owner->data) + side.owner->bytes);
        mine.touched = mine.touched.bounds().hull(range); // all of a block is its owner's
    } else {
        mine.touched.add(range);
    }
    return mine;
}

void batch_state::prepare_operands() {
    for (const auto& [key, each] : groups_) {
        if (each.all.owner == nullptr || each.block_holds(each.touched.bounds())) continue;
        fail(errc::misuse, "entry ", each.first_entry, " (", entries_[each.first_entry].site,
             ") borrows a span that has since been destroyed, or moved by a resize. Build the "
             "batch again.");
    }
    const std::scoped_lock held(mutex_);
    if (operands_.size() == groups_.size()) return;
    check_entries_apart(entries_);
    if (!files_.empty()) check_files_apart(entries_);
    operands_.clear();
    plain_.clear();
    for (auto& [key, each] : groups_) {
        if (each.all.plain()) plain_.push_back(each.touched);
        operands_.push_back(&each.all);
    }
}

const batch_state::prepared_plan& batch_state::plan_for(const batch_plan::inputs& run) {
    const std::scoped_lock held(mutex_);
    if (const auto found = plans_.find(run); found != plans_.end()) return found->second;
    prepared_plan made{batch_plan(entries_, run), nullptr};
    if (made.plan.pieces.size() > pieces_per_launch)
        made.table = upload_table(made.plan.pieces, run.device);
    return plans_.emplace(run, std::move(made)).first->second;
}

void batch_state::run(stream_state* stream) {
    prepare_operands();
    if (!files_.empty()) require_uncaptured(stream);
    if (stream == nullptr && plain_.size() != operands_.size())
        ctx().default_streams_gate->enter(); // before any range is locked
    const host_range_locks::guard against_pin({plain_.data(), driver_in_use() ? plain_.size() : 0},
                                              false);
    submission work(stream, operands_);
    batch_plan::inputs run;
    if (work.has_stream()) {
        run = {work.stream().device(),
               driver().has_copy_list && !work.capturing() && !work.stream().is_default(),
               std::ranges::any_of(
                   operands_, [](const operand* o) { return o->pageable() && o->reachable(); }),
               driver().has_copy_pieces && ctx().settings->copy_kernels};
    }
    const auto elsewhere = [&](const operand* o) { return o->on_device_other_than(run.device); };
    if (work.capturing() && std::ranges::any_of(operands_, elsewhere))
        refuse_capture("a batch over several devices", "Make one batch for each device.");
    const prepared_plan& ready = plan_for(run);
    const batch_plan& plan = ready.plan;
    const auto tell_observers = [&](auto method) {
        if (!observed()) return;
        for (const batch_entry& entry : entries_) notify(method, entry.task(), stream);
    };
    if (!files_.empty()) work.wait_for_host_functions();
    for (const file_side* const one : files_) one->prepare();
    tell_observers(&observer::copying);

    if (run.locked || plan.needs_idle_stream) work.drain();
    copy_on_threads(plan.within_host, plan.host_bytes, nullptr);
    if (plan.reads_plain) work.wait_for_host_functions();
    const bool together = std::ranges::all_of(plan.rounds, [&](const batch_plan::round& part) {
        return run_round(plan, ready.table.get(), part, work);
    });
    if (together && !plan.with_files.empty()) run_with_files(plan.with_files, work);
    if (plan.alone.size() != entries_.size())
        work.finish({"batch", files_.empty() ? "kernel" : "file", plan.bytes_together});
    if (together) {
        for (const batch_entry* entry : plan.alone) run_alone(*entry, stream);
    } else { // the entries are apart, so copying some again does no harm
        for (const batch_entry& entry : entries_) {
            if (entry.width != 0) run_alone(entry, stream);
        }
    }
    if (!work.capturing()) tell_observers(&observer::copied);
}

} // namespace ferry::inline FERRY_ABI::detail
