#pragma once

#include "transfer/job.hpp"

#include <deque>
#include <vector>

namespace ferry::detail {

/// A job in a third of the memory, which is most of the cost of building a batch.
class batch_entry {
public:
    batch_entry(const job& work, call_site added_at)
        : site(added_at), dst_(work.dst), src_(work.src), width_(work.rows.width),
          strided_(work.rows.flat() ? nullptr : std::make_unique<shape>(work.rows)),
          element_size_(work.element_size), kind_(work.kind) {}

    [[nodiscard]] job work() const {
        return {kind_, dst_, src_, strided_ ? *strided_ : shape(width_), element_size_};
    }

    /// The first address of one side, and the one past its last.
    [[nodiscard]] std::pair<std::uintptr_t, std::uintptr_t> bounds(bool of_dst) const noexcept {
        const operand& side = of_dst ? dst_ : src_;
        return {bits_of(side.at.address),
                bits_of(side.at.address) + (width_ == 0 ? 0 : side.bytes)};
    }

    call_site site;

private:
    operand dst_;
    operand src_;
    std::size_t width_;
    std::unique_ptr<shape> strided_;
    std::size_t element_size_;
    copy_kind kind_;
};

using batch_entries = std::deque<batch_entry>;

/// A batch sorted into what goes together and what goes alone. Pure.
struct batch_plan {
    enum class company : std::uint8_t { alone, host, listed, listed_unpacked, kernel };

    /// A row that the host copies between plain memory and a round's scratch block.
    struct parcel {
        std::byte* plain;
        std::size_t offset;
        std::size_t bytes;
    };

    /// Rows that the host copies during the call.
    struct host_tile {
        std::byte* dst;
        const std::byte* src;
        shape rows;
    };

    /// Pieces that share one launch and one scratch block.
    struct round {
        std::size_t first_piece = 0;
        std::size_t pieces = 0;
        std::size_t scratch_bytes = 0;
        std::vector<piece> listed; ///< For the copy engines.
        std::vector<parcel> packs;
        std::vector<parcel> unpacks;
    };

    /// What the stream of a run allows.
    struct terms {
        int device;
        bool may_list; ///< It can take a list of copies for the copy engines.
        bool may_wait; ///< It is idle, so the host can copy within pinned memory.
        bool locked;   ///< Some pages of the pageable operands are locked by now.

        friend auto operator<=>(const terms&, const terms&) = default;
    };

    batch_plan(const batch_entries& entries, const terms& run);

    std::vector<piece> pieces;
    std::vector<round> rounds;
    std::vector<host_tile> within_host;
    std::size_t host_bytes = 0;
    std::vector<job> alone;
    bool reads_plain = false; ///< In a round.
    /// Whether a plain source is memory that queued work could still be writing.
    bool packs_reachable_memory = false;

private:
    void add_within_host(const job& work);
    void add_row(const job& work, std::byte* dst, std::byte* src, company with);
};

/// Throws `overlap` if an entry writes what another touches.
void check_entries_apart(const batch_entries& entries);

} // namespace ferry::detail
