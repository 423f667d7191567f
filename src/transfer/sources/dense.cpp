#include "transfer/sources/dense.hpp"

#include "base/page_buffer.hpp"
#include "runtime/copy_pool.hpp"
#include "transfer/copy/staging.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

constexpr std::size_t max_touched = 2;

/// Flat memory is its own buffer.
void exchange_in_place(chunk part) {
    part.buffer = part.memory();
    if (part.box.rows.flat()) return part.exchange();
    const page_buffer dense(part.box.rows.bytes());
    part.buffer = {dense.data()};
    if (!part.task.upload()) copy_rows(dense.data(), part.memory().address, part.memory_rows());
    part.exchange();
    if (part.task.upload()) copy_rows(part.memory().address, dense.data(), part.memory_rows());
}

void exchange_on_host(staging_list tasks) {
    const host_side::traits& side = tasks.front().host->is;
    const shape rows = joint_rows(tasks);
    const unsigned threads = threads_for(threads_wanted(rows, side));
    const chunk_list parts(tasks, std::max(host_part_bytes(rows, threads), side.min_part_bytes));
    parallel_for(parts.size(), threads, [&](std::size_t i) { exchange_in_place(parts.at(i)); });
}

void require_apart(const host_operand& a, const host_operand& b) {
    const auto start = [](const region& r) { return static_cast<const std::byte*>(r.data); };
    const shape a_rows = rows_of(a.memory);
    const shape b_rows = rows_of(b.memory);
    if (!(a.is_written || b.is_written) ||
        !overlaps(start(a.memory), a_rows, start(b.memory), b_rows))
        return;
    const bool in_place = a.memory.data == b.memory.data && a.memory.rank == 1 && a_rows.flat() &&
                          a_rows.width == b_rows.width;
    if (!(in_place && b.may_be_in_place))
        fail(errc::overlap, a.role, " overlaps ", b.role,
             ". Use a second span, such as a clone().");
}

} // namespace

std::size_t elements_in(const region& memory) noexcept {
    std::size_t all = 1;
    for (int axis = 0; axis < memory.rank; ++axis) all *= memory.extents[axis];
    return all;
}

void require_uncaptured(const stream_state* stream) {
    if (stream != nullptr && stream->capturing())
        refuse_capture("work that the host does", "Do it before the capture, or between launches.");
}

void come_after_host_functions(stream_state* stream) {
    require_uncaptured(stream);
    submission(stream, {}).wait_for_host_functions();
}

copy_task check_dense_copy(const region& memory, bool is_destination) {
    if (memory.where != space::host) driver();
    const shape own = rows_of(memory);
    const operand found = resolve(memory, own, role_of(is_destination));
    const shape rows = packing_of(memory);
    const bool on_host = is_host_side(found.claimed);
    const copy_kind kind = found.claimed == space::managed ? copy_kind::automatic
                           : on_host                       ? copy_kind::host_to_host
                           : is_destination                ? copy_kind::host_to_device
                                                           : copy_kind::device_to_host;
    if (!is_destination) return {kind, {}, found, rows, memory.element_size};
    require_distinct(own);
    return {kind, found, {}, simplified(reversed(rows)), memory.element_size};
}

staging_task staging_task_of(const copy_task& task, const dense_side& other) noexcept {
    return {other, other.is.is_source ? task.dst.at : task.src.at, task.rows};
}

route submit_dense(staging_list tasks, submission& work) {
    const staging_task& first = tasks.front();
    if (is_host_side(first.memory.where)) {
        work.drain();
        exchange_on_host(tasks);
        return route::host;
    }
    const bool is_short = first.rows.bytes() <= threshold::packed_bytes / first.host->is.effort;
    if (tasks.size() == 1 && is_short && pack(first, work)) return route::packed;
    stage(tasks, work, true);
    return route::staged;
}

void run_dense_copy(const region& memory, const dense_side& other, stream_state* stream,
                    std::initializer_list<host_operand> touched) {
    Expects(touched.size() <= max_touched);
    require_uncaptured(stream);
    const bool writes = other.is.is_source;
    const copy_task task = check_dense_copy(memory, writes);
    std::array<operand, max_touched> found;
    std::array<const operand*, 1 + max_touched> operands{writes ? &task.dst : &task.src};
    std::size_t n = 0;
    for (const host_operand& one : touched) {
        require_apart({memory, role_of(writes), writes}, one);
        for (const host_operand& earlier : std::span(touched).first(n)) require_apart(earlier, one);
        found.at(n) = resolve(one.memory, one.role);
        operands.at(n + 1) = &found.at(n);
        ++n;
    }

    submission work(stream, {operands.data(), n + 1});
    work.wait_for_host_functions();
    for (const operand& one : std::span(found).first(n)) { // rule 6
        if (!one.reachable()) continue;
        wait_for_work_on(one);
        work.drain();
    }
    other.prepare();
    notify(&observer::copying, task, stream);
    const staging_task whole = staging_task_of(task, other);
    const route taken = task.rows.width != 0 ? submit_dense({&whole, 1}, work) : route::none;
    if (taken != route::none && task.must_complete()) work.drain();
    const std::string_view way = other.is.route == nullptr ? name_of(taken) : other.is.route;
    work.finish({name_of(task.kind), way, task.rows.bytes()});
    notify(&observer::copied, task, stream);
}

} // namespace ferry::inline FERRY_ABI::detail
