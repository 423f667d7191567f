#include "transfer/batch/plan.hpp"

#include <gsl/narrow>

namespace ferry::inline FERRY_ABI::detail {
namespace {

using namespace threshold;
using enum batch_plan::entry_route;

/// Over the bus, a few entries go to the driver's copy engines and many to a kernel.
batch_plan::entry_route route_for(const batch_entry& e, const shape& rows, bool few,
                                  const batch_plan::inputs& run) {
    const auto on_host = [](const operand_info& o) {
        return o.plain() || o.at.where == space::pinned;
    };
    const std::size_t bytes = rows.bytes();
    const bool plain = e.dst.plain() || e.src.plain();
    if (e.dst.on_device_other_than(run.device) || e.src.on_device_other_than(run.device))
        return alone;
    if (e.file) return file;
    if ((plain && bytes > max_plain_entry_bytes) ||
        (rows.rows() > max_entry_rows && rows.width < warp_row_bytes))
        return alone;
    if (plain && on_host(e.dst) && on_host(e.src)) return host;
    const bool managed = e.dst.at.where == space::managed || e.src.at.where == space::managed;
    const bool over_bus = (on_host(e.dst) || on_host(e.src)) && !managed;
    if (run.may_list && over_bus && rows.flat() && bytes <= GiB) {
        if (few && e.src.pageable() && !run.locked)
            return bytes <= max_unpacked_entry_bytes ? list_unpacked : alone;
        if (few || bytes >= long_entry_bytes) return list;
    }
    return run.may_launch && bytes <= max_kernel_entry_bytes ? kernel : alone;
}

} // namespace

batch_plan::batch_plan(const batch_entries& entries, const inputs& run) {
    const auto is_short = [](const batch_entry& e) { return e.width < long_entry_bytes; };
    const bool few = std::cmp_less_equal(std::ranges::count_if(entries, is_short), few_entries);
    pieces.reserve(entries.size());
    for (const batch_entry& entry : entries) {
        if (entry.width == 0) continue;
        const shape rows = entry.rows();
        const entry_route by = route_for(entry, rows, few, run);
        if (by == entry_route::alone) {
            alone.push_back(&entry);
            continue;
        }
        bytes_together += rows.bytes();
        if (by == file) {
            with_files.push_back(&entry);
            continue;
        }
        reads_plain = reads_plain || entry.src.plain();
        if (by == host || (entry.src.plain() && !entry.src.pageable())) needs_idle_stream = true;
        for_each_offset(rows.axes(),
                        [&](std::size_t to, std::size_t from) { add_row(entry, to, from, by); });
    }
}

void batch_plan::add_row(const batch_entry& entry, std::size_t to, std::size_t from,
                         entry_route by) {
    const auto bytes = gsl::narrow<std::uint32_t>(entry.width);
    piece whole{bits_of(entry.dst.at.address + to),
                bits_of(entry.src.at.address + from),
                bytes,
                false,
                false,
                by == list_unpacked};
    if (by == host) return host_bytes += bytes, within_host.push_back(whole);
    if (rounds.empty() ||
        rounds.back().scratch_bytes + max_plain_entry_bytes + widest_word > batch_round_bytes)
        rounds.emplace_back().first_piece = pieces.size();
    round& current = rounds.back();
    // Aligned like the other side, so that the kernel can move whole words.
    const auto room_like = [&](std::uintptr_t other) {
        current.scratch_bytes += (other - current.scratch_bytes) % widest_word + bytes;
        return current.scratch_bytes - bytes;
    };
    if (entry.dst.plain()) {
        current.unpacks.push_back({whole.dst, room_like(whole.src), bytes, false, true});
        whole = {current.unpacks.back().src, whole.src, bytes, true, false};
    } else if (entry.src.plain() && by != list_unpacked) {
        current.packs.push_back({room_like(whole.dst), whole.src, bytes, true, false});
        whole = {whole.dst, current.packs.back().dst, bytes, false, true};
    }
    if (by != kernel) return current.listed.push_back(whole);
    for (std::size_t done = 0; done < bytes; done += max_piece_bytes) {
        piece& part = pieces.emplace_back(whole);
        part.dst += done;
        part.src += done;
        part.bytes = gsl::narrow_cast<std::uint32_t>(std::min(max_piece_bytes, bytes - done));
        ++current.pieces;
    }
}

} // namespace ferry::inline FERRY_ABI::detail
