// Whether a batch's entries touch each other's memory. The exact test takes a pair, so the entries
// are first split into groups that cannot meet.

#include "transfer/batch/plan.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// The destination or the source of an entry.
struct side {
    byte_range key; ///< Its bounds, as addresses or as places within a pitch.
    std::uint32_t entry;
    bool writes;
};
using side_list = std::span<side>;

/// Sorts the sides, and visits each run of two or more whose keys are chained to each other. False,
/// with none visited, if `must_split` and they are all one run.
template <class Visit> bool for_each_run(side_list all, bool must_split, const Visit& visit) {
    std::ranges::sort(all, {}, [](const side& s) { return s.key.begin; });
    for (std::size_t first = 0, last = 1; first < all.size(); first = last++) {
        for (auto end = all[first].key.end; last < all.size() && all[last].key.begin < end; ++last)
            end = std::max(end, all[last].key.end);
        if (must_split && last - first == all.size()) return false;
        if (last - first > 1) visit(all.subspan(first, last - first));
    }
    return true;
}

class overlap_check {
public:
    explicit overlap_check(const batch_entries& entries) : entries_(entries) {}

    /// The keys are the sides' addresses.
    void split_by_address(side_list all, std::size_t depth = 0) const {
        for_each_run(all, false, [&](side_list run) {
            if (depth == max_rank || !split_by_column(run, depth)) test_pairs(run);
        });
    }

private:
    [[nodiscard]] const operand_info& operand_of(const side& s) const {
        return s.writes ? entries_[s.entry].dst : entries_[s.entry].src;
    }
    [[nodiscard]] shape rows_of(const side& s) const {
        return s.writes ? entries_[s.entry].rows() : reversed(entries_[s.entry].rows());
    }
    void key_by_address(side_list all) const {
        for (side& s : all) s.key = operand_of(s).range();
    }

    /// The places within each `pitch` bytes from `origin` that the side may touch.
    [[nodiscard]] byte_range columns_of(const side& s, std::uintptr_t origin,
                                        std::size_t pitch) const {
        const shape rows = rows_of(s);
        const std::size_t begin = (bits_of(operand_of(s).at.address) - origin) % pitch;
        std::size_t end = begin + rows.width;
        for (const axis& a : rows.axes()) end += (a.extent - 1) * (a.dst_stride % pitch);
        return end <= pitch ? byte_range{begin, end} : byte_range{0, pitch};
    }

    /// Columns of one grid all have much the same bounds, but each its own place within a row.
    [[nodiscard]] bool split_by_column(side_list run, std::size_t depth) const {
        const std::uintptr_t origin = run.front().key.begin;
        const shape longest = rows_of(
            std::ranges::max(run, {}, [](const side& s) { return s.key.end - s.key.begin; }));
        return std::ranges::any_of(longest.axes(), [&](const axis& a) {
            if (a.dst_stride == 0) return false;
            for (side& s : run) s.key = columns_of(s, origin, a.dst_stride);
            return for_each_run(run, true, [&](side_list column) {
                key_by_address(column);
                split_by_address(column, depth + 1);
            });
        });
    }

    /// A sweep by address. Only sides whose bounds meet get the exact test.
    void test_pairs(side_list run) const {
        key_by_address(run);
        std::ranges::sort(run, {}, [](const side& s) { return std::pair(s.key.begin, s.entry); });
        std::vector<side> writing;
        std::vector<side> reading;
        for (const side& next : run) {
            test_against(writing, next);
            if (next.writes) test_against(reading, next);
            (next.writes ? writing : reading).push_back(next);
        }
    }

    void test_against(std::vector<side>& open, const side& next) const {
        std::erase_if(open, [&](const side& s) { return s.key.end <= next.key.begin; });
        for (const side& earlier : open) {
            const operand_info& memory = operand_of(earlier);
            if (!overlaps(memory.at.address, rows_of(earlier), operand_of(next).at.address,
                          rows_of(next)))
                continue;
            const auto [writer, other] =
                earlier.writes ? std::pair(earlier, next) : std::pair(next, earlier);
            fail(errc::overlap, "entry ", writer.entry, " (", entries_[writer.entry].site,
                 ") writes memory of ", memory.name("a span"), " that entry ", other.entry, " (",
                 entries_[other.entry].site, ") ", other.writes ? "writes" : "reads",
                 ". A batch's entries are unordered: put them in two batches.");
        }
    }

    const batch_entries& entries_;
};

} // namespace

void check_entries_apart(const batch_entries& entries) {
    std::vector<side> all;
    all.reserve(entries.size());
    byte_range written; // bounds them all
    for (const bool writes : {true, false}) {
        for (std::uint32_t i = 0; const batch_entry& entry : entries) {
            const byte_range range =
                entry.width == 0 ? byte_range{} : (writes ? entry.dst : entry.src).range();
            if (writes && !range.empty()) written = written.hull(range);
            if (range.intersects(written)) all.push_back({range, i, writes});
            ++i;
        }
    }
    overlap_check(entries).split_by_address(all);
}

} // namespace ferry::inline FERRY_ABI::detail
