#include "transfer/copy/copy.hpp"

#include "memory/foreign.hpp"
#include "runtime/copy_pool.hpp"
#include "runtime/settings.hpp"

#include <gsl/util>

namespace ferry::inline FERRY_ABI::detail {
namespace {

constexpr std::string_view the_destination = "the destination";
constexpr std::string_view the_source = "the source";

std::string shape_text(const region& r) {
    std::string result = text(r.extents[0]);
    for (int i = 1; i < r.rank; ++i) result += text(" x ", r.extents[i]);
    return result;
}

[[noreturn, gnu::cold]] void throw_mismatch(const copy_task& task, const region& dst,
                                            const region& src) {
    if (dst.rank == 1) {
        fail(errc::size_mismatch, "sizes differ: ", task.dst.name(the_destination), " holds ",
             shape_text(dst), " elements, ", task.src.name(the_source), ' ', shape_text(src),
             ". To copy a part, use first(n).");
    }
    fail(errc::size_mismatch, "shapes differ: ", task.dst.name(the_destination), " is ",
         shape_text(dst), ", ", task.src.name(the_source), ' ', shape_text(src),
         ". To copy a part, use slice(); to swap the axes, transposed().");
}

/// Between two pinned ranges the driver's ordinary copy would wait, and a kernel may have to load.
/// Its list of copies does neither, but cannot be captured.
bool queue_within_pinned(const copy_task& task, bool capturing, stream_handle s) {
    if (capturing || s.native == nullptr || !driver().has_copy_list) return false;
    std::vector<piece> list;
    for_each_offset(task.rows.axes(), [&](std::size_t to, std::size_t from) {
        for (std::size_t done = 0; done < task.rows.width; done += GiB) {
            list.push_back({bits_of(task.dst.at.address) + to + done,
                            bits_of(task.src.at.address) + from + done,
                            gsl::narrow_cast<std::uint32_t>(std::min(GiB, task.rows.width - done)),
                            false, false});
        }
    });
    driver().copies->copy_list(list, nullptr, s);
    return true;
}

/// Gives the route that it really took.
route take(route chosen, const copy_task& task, submission& work) {
    switch (chosen) {
    case route::none: return chosen;
    case route::host:
        work.drain();
        copy_on_host(task.dst.at.address, task.src.at.address, task.rows);
        return chosen;
    case route::kernel: {
        const stream_handle s = work.queueing();
        const bool within_pinned =
            task.dst.at.where == space::pinned && task.src.at.where == space::pinned;
        if (within_pinned && (task.rows.flat() || !ctx().settings->copy_kernels) &&
            queue_within_pinned(task, work.capturing(), s))
            return route::driver;
        driver().copies->copy_strided(task.dst.at.address, task.src.at.address, task.rows, s);
        return chosen;
    }
    case route::packed:
        if (copy_packed(task, work)) return chosen;
        break;
    case route::staged:
        if (copy_staged(task, work)) return chosen;
        break;
    case route::driver: break;
    }
    if (task.src.pageable()) work.wait_for_host_functions();
    queue_by_driver(task.kind, task.dst.at, task.src.at, task.rows, work.queueing());
    return route::driver;
}

route quickest_route(const copy_task& task, submission& work) {
    route_inputs in = route_inputs_of(task);
    const bool both_pinned = in.dst == space::pinned && in.src == space::pinned;
    if (both_pinned) in.may_wait = task.must_complete() || work.may_wait();
    // Asking costs a system call, which only a long copy can afford.
    const bool on_host = both_pinned || task.dst.pageable() || task.src.pageable();
    in.one_thread =
        on_host && threads_wanted(task.rows) > 1 && work.has_stream() && threads_for(2) == 1;
    const route best = choose_route(in, task.rows);
    copy_pool& helpers = *ctx().copy_threads;
    const bool needs_warmth =
        best == route::staged || (best == route::packed && !in.reaches_pageable &&
                                  task.rows.width >= threshold::warm_download_bytes);
    if (!needs_warmth || !helpers.follows_pause() ||
        repays_waking(in, task.rows, helpers.would_miss(task.rows.width)))
        return best;
    helpers.note_copy(); // the second of several copies in a row wakes them for the rest
    return route::driver;
}

} // namespace

void run_copy(copy_kind kind, const region& dst, const region& src, stream_state* stream) {
    if (dst.where != space::host || src.where != space::host) {
        driver();
        if (stream == nullptr) ctx().default_streams_gate->enter(); // before any range is locked
    }
    std::array<footprint, 2> plain;
    std::size_t plain_sides = 0;
    for (const region* side : {&dst, &src}) {
        if (side->where == space::host && driver_in_use())
            plain.at(plain_sides++) = range_at(side->data, reach(rows_of(*side)));
    }
    const host_range_locks::guard against_pin({plain.data(), plain_sides}, false);

    const copy_task task = check_copy(kind, dst, src);
    const std::array operands{&task.dst, &task.src};
    submission work(stream, operands);
    notify(&observer::copying, task, stream);
    submit_copy(task, work);
    if (!work.capturing()) notify(&observer::copied, task, stream);
}

copy_task check_copy(copy_kind kind, const region& dst, const region& src) {
    if (dst.where != space::host || src.where != space::host) driver();
    const shape written = rows_of(dst);
    const shape read = rows_of(src);
    copy_task task{kind, resolve(dst, written, the_destination), resolve(src, read, the_source),
                   shape(dst.element_size), dst.element_size};
    for (int i = 0; i < dst.rank; ++i) {
        if (dst.extents[i] != src.extents[i]) throw_mismatch(task, dst, src);
    }
    if (written.flat() && read.flat() && dst.rank == 1) {
        task.rows.width = written.width;
    } else {
        require_distinct(written);
        for (int i = 0; i < dst.rank; ++i)
            task.rows.push({dst.extents[i], dst.strides[i], src.strides[i]});
        task.rows = simplified(task.rows);
    }
    const auto in_step = [](const axis& a) { return a.dst_stride == a.src_stride; };
    if (dst.data == src.data && std::ranges::all_of(task.rows.axes(), in_step)) {
        task.rows = shape(0);
    } else if (task.dst.range().intersects(task.src.range()) &&
               overlaps(task.dst.at.address, written, task.src.at.address, read)) {
        fail(errc::overlap, task.dst.name(the_destination), " overlaps ", task.src.name(the_source),
             ". Copy through a second span, such as a clone().");
    }
    return task;
}

route_inputs route_inputs_of(const copy_task& task) {
    return {.dst = task.dst.at.where,
            .src = task.src.at.where,
            .two_devices = task.dst.on_device() && task.src.on_device() &&
                           task.dst.at.device != task.src.at.device,
            .partly_locked = task.dst.partly_locked || task.src.partly_locked,
            .no_bus = driver_in_use() && driver().no_bus,
            .reaches_pageable = driver_in_use() && driver().reaches_pageable,
            .may_launch = ctx().settings->copy_kernels,
            .address_bits = bits_of(task.dst.at.address) | bits_of(task.src.at.address)};
}

void submit_copy(const copy_task& task, submission& work, std::optional<route> forced) {
    const route taken = take(forced ? *forced : quickest_route(task, work), task, work);
    if (taken != route::none && task.must_complete()) work.drain();
    work.finish({name_of(task.kind), name_of(taken), task.rows.bytes()});
}

void queue_by_driver(copy_kind kind, typed_pointer dst, typed_pointer src, const shape& rows,
                     stream_handle s) {
    copy_ops& copies = *driver().copies;
    if (rows.flat()) return copies.copy(kind, dst, src, rows.width, s);

    const auto inner = rows.axes().last(1);
    for_each_offset(rows.axes().first(rows.rank - 1), [&](std::size_t to, std::size_t from) {
        if (copies.copy_2d(dst + to, src + from, rows.width, inner.front(), s)) return;
        const auto one_row = [&](std::size_t row_to, std::size_t row_from) {
            copies.copy(kind, dst + row_to, src + row_from, rows.width, s);
        };
        for_each_offset(inner, one_row, to, from);
    });
}

void queue_direct(copy_kind kind, typed_pointer dst, typed_pointer src, const shape& rows,
                  stream_handle s) {
    const route_inputs in{
        .dst = dst.where, .src = src.where, .may_launch = ctx().settings->copy_kernels};
    if (choose_route(in, rows) != route::kernel) return queue_by_driver(kind, dst, src, rows, s);
    driver().copies->copy_strided(dst.address, src.address, rows, s);
}

} // namespace ferry::inline FERRY_ABI::detail
