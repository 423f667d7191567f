#pragma once

#include "transfer/job.hpp"

#include <vector>

namespace ferry::detail {

struct batch_entry {
    job work;
    call_site site;
};

/// A batch sorted for one device into what goes together and what goes alone. Pure.
struct batch_plan {
    /// A row that the host copies between plain memory and a round's scratch block.
    struct parcel {
        std::byte* plain;
        std::size_t offset;
        std::size_t bytes;
    };

    /// Pieces that share one launch and one scratch block.
    struct round {
        std::size_t first_piece = 0;
        std::size_t pieces = 0;
        std::size_t scratch_bytes = 0;
        std::vector<parcel> packs;
        std::vector<parcel> unpacks;
    };

    batch_plan(std::span<const batch_entry> entries, int device);

    std::vector<piece> pieces;
    std::vector<round> rounds;
    std::vector<const job*> alone;
    /// Whether a plain source is memory that queued work could still be writing.
    bool packs_reachable_memory = false;

private:
    void add_row(const job& work, std::byte* dst, std::byte* src);
};

/// Throws `overlap` if an entry writes what another touches.
void check_entries_apart(std::span<const batch_entry> entries);

} // namespace ferry::detail
