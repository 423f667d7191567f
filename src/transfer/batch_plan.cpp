#include "transfer/batch_plan.hpp"

#include "transfer/layout.hpp"
#include "transfer/overlap.hpp"

#include <algorithm>
#include <limits>

namespace ferry::detail {
namespace {

/// A larger entry is as fast alone.
constexpr std::size_t most_plain_bytes = 256 * KiB;
constexpr std::size_t most_kernel_bytes = 2 * MiB;
constexpr std::size_t most_host_bytes = 16 * MiB;
constexpr std::size_t most_listed_bytes = GiB;
/// An entry with more rows is faster in the strided kernel, unless each fills a warp.
constexpr std::size_t most_rows = 128;
constexpr std::size_t warp_row_bytes = 512;
/// Over the bus, the copy engines start sooner than a kernel and then pay for each entry.
constexpr std::size_t few_entries = 10;
/// The driver reads so little pageable memory sooner than ferry can pack it.
constexpr std::size_t most_unpacked_bytes = 64 * KiB;
constexpr std::size_t long_entry_bytes = 256 * KiB;
/// What a host thread takes at a time.
constexpr std::size_t host_tile_bytes = 32 * KiB;
/// Bounds the pinned memory of a run, and lets packing overlap with the bus.
constexpr std::size_t round_bytes = 8 * MiB;
constexpr std::size_t word_bytes = 16;

using company = batch_plan::company;

/// For a flat entry that the copy engines could take in a list.
company company_over_bus(const job& work, bool few, bool locked) {
    const std::size_t bytes = work.rows.bytes();
    if (few && work.src.pageable() && !locked)
        return bytes <= most_unpacked_bytes ? company::listed_unpacked : company::alone;
    return few || bytes >= long_entry_bytes ? company::listed : company::kernel;
}

company company_for(const job& work, bool few, const batch_plan::terms& run) {
    const auto elsewhere = [&](const operand& o) {
        return o.on_device() && o.at.device != run.device;
    };
    const auto on_host = [](const operand& o) { return o.plain() || o.at.where == space::pinned; };
    const std::size_t bytes = work.rows.bytes();
    const bool plain = work.dst.plain() || work.src.plain();
    if ((plain || run.may_wait) && on_host(work.dst) && on_host(work.src))
        return bytes <= most_host_bytes ? company::host : company::alone;
    if (elsewhere(work.dst) || elsewhere(work.src) ||
        (work.rows.rows() > most_rows && work.rows.width < warp_row_bytes) ||
        (plain && bytes > most_plain_bytes)) {
        return company::alone;
    }
    const bool managed = work.dst.at.where == space::managed || work.src.at.where == space::managed;
    const bool over_bus = (on_host(work.dst) || on_host(work.src)) && !managed;
    if (run.may_list && over_bus && work.rows.flat() && bytes <= most_listed_bytes)
        return company_over_bus(work, few, run.locked);
    return bytes <= most_kernel_bytes ? company::kernel : company::alone;
}

struct extent {
    std::uintptr_t begin;
    std::uintptr_t end;
    std::uint32_t entry;
    bool writes;
};

} // namespace

batch_plan::batch_plan(const batch_entries& entries, const terms& run) {
    const bool few = entries.size() <= few_entries;
    pieces.reserve(entries.size());
    for (const batch_entry& entry : entries) {
        const job work = entry.work();
        if (work.rows.width == 0) continue;
        const company with = company_for(work, few, run);
        if (with == company::alone || with == company::host) {
            with == company::host ? add_within_host(work) : alone.push_back(work);
            continue;
        }
        reads_plain = reads_plain || work.src.plain();
        if (work.src.plain() && !work.src.pageable()) packs_reachable_memory = true;
        for_each_offset(work.rows.axes(), [&](std::size_t to, std::size_t from) {
            add_row(work, work.dst.at.address + to, work.src.at.address + from, with);
        });
    }
}

void batch_plan::add_within_host(const job& work) {
    const tiling tiles(work.rows, host_tile_bytes);
    for (std::size_t i = 0; i < tiles.size(); ++i) {
        const tiling::tile t = tiles[i];
        within_host.push_back(
            {work.dst.at.address + t.dst_offset, work.src.at.address + t.src_offset, t.rows});
    }
    host_bytes += work.rows.bytes();
}

void batch_plan::add_row(const job& work, std::byte* dst, std::byte* src, company with) {
    const std::size_t bytes = work.rows.width;
    if (rounds.empty() ||
        rounds.back().scratch_bytes + most_plain_bytes + word_bytes > round_bytes) {
        rounds.emplace_back().first_piece = pieces.size();
    }
    round& current = rounds.back();
    const bool unpacked = with == company::listed_unpacked;
    piece whole{bits_of(dst),
                bits_of(src),
                static_cast<std::uint32_t>(bytes),
                work.dst.plain(),
                work.src.plain() && !unpacked,
                unpacked};
    if (whole.dst_in_scratch || whole.src_in_scratch) {
        // Aligned like the other side, so that the kernel can move whole words.
        const std::uintptr_t other = whole.dst_in_scratch ? whole.src : whole.dst;
        const std::size_t offset =
            current.scratch_bytes + (other - current.scratch_bytes) % word_bytes;
        current.scratch_bytes = offset + bytes;
        (whole.dst_in_scratch ? whole.dst : whole.src) = offset;
        (whole.dst_in_scratch ? current.unpacks : current.packs)
            .push_back({whole.dst_in_scratch ? dst : src, offset, bytes});
    }
    if (with != company::kernel) return current.listed.push_back(whole);
    for (std::size_t done = 0; done < bytes; done += max_piece_bytes) {
        piece& part = pieces.emplace_back(whole);
        part.dst += done;
        part.src += done;
        part.bytes = static_cast<std::uint32_t>(std::min(max_piece_bytes, bytes - done));
        ++current.pieces;
    }
}

void check_entries_apart(const batch_entries& entries) {
    const auto side = [&](const extent& e) {
        const job work = entries[e.entry].work();
        return e.writes ? std::pair(work.dst, work.rows) : std::pair(work.src, reversed(work.rows));
    };
    std::vector<extent> all;
    all.reserve(entries.size());
    extent written{std::numeric_limits<std::uintptr_t>::max(), 0, 0, true}; // bounds them all
    for (const bool writes : {true, false}) {
        for (std::uint32_t i = 0; const batch_entry& entry : entries) {
            const auto [begin, end] = entry.bounds(writes);
            if (writes)
                written = {std::min(written.begin, begin), std::max(written.end, end), 0, true};
            if (begin != end && begin < written.end && end > written.begin)
                all.push_back({begin, end, i, writes});
            ++i;
        }
    }
    std::ranges::sort(all, {}, &extent::begin);

    // A sweep by address. Only entries whose bounds meet get the exact test.
    const auto test_against = [&](std::vector<extent>& open, const extent& next) {
        std::erase_if(open, [&](const extent& e) { return e.end <= next.begin; });
        for (const extent& earlier : open) {
            const auto [a, a_rows] = side(earlier);
            const auto [b, b_rows] = side(next);
            if (!overlaps(a.at.address, a_rows, b.at.address, b_rows)) continue;
            const auto [writer, other] =
                earlier.writes ? std::pair(earlier, next) : std::pair(next, earlier);
            fail(errc::overlap, "entry ", writer.entry, " (", entries[writer.entry].site,
                 ") writes memory of ", a.name("a span"), " that entry ", other.entry, " (",
                 entries[other.entry].site, ") ", other.writes ? "writes" : "reads",
                 ". A batch's entries are unordered: put them in two batches.");
        }
    };
    std::vector<extent> writing;
    std::vector<extent> reading;
    for (const extent& next : all) {
        test_against(writing, next);
        if (next.writes) test_against(reading, next);
        (next.writes ? writing : reading).push_back(next);
    }
}

} // namespace ferry::detail
