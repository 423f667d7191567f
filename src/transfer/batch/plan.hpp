#pragma once

#include "transfer/sources/file.hpp"

#include <deque>
#include <vector>

namespace ferry::inline FERRY_ABI::detail {

/// A copy in a third of the memory, which is most of the cost of building a batch.
struct batch_entry {
    operand_info dst;
    operand_info src;
    std::size_t width;
    std::unique_ptr<shape> strided; ///< Null if it is flat.
    std::size_t element_size;
    copy_kind kind;
    call_site site;
    std::unique_ptr<const file_side> file; ///< Stands for the side that has no bytes, if set.

    [[nodiscard]] shape rows() const noexcept { return strided ? *strided : shape(width); }
    [[nodiscard]] copy_task task() const { return {kind, {dst}, {src}, rows(), element_size}; }
};

using batch_entries = std::deque<batch_entry>;

/// A batch sorted into what goes together and what goes alone. Pure.
struct batch_plan {
    /// What the stream of a run allows.
    struct inputs {
        int device = 0;
        bool may_list = false;  ///< It can take a list of copies for the copy engines.
        bool locked = false;    ///< Some pages of the pageable operands are locked by now.
        bool may_launch = true; ///< There is a kernel for pieces, and `copy_kernels` allows it.

        friend auto operator<=>(const inputs&, const inputs&) = default;
    };

    enum class entry_route : std::uint8_t { alone, file, host, list, list_unpacked, kernel };

    /// Pieces that share one launch and one scratch buffer.
    struct round {
        std::size_t first_piece = 0;
        std::size_t pieces = 0;
        std::size_t scratch_bytes = 0;
        std::vector<piece> listed;  ///< For the copy engines.
        std::vector<piece> packs;   ///< For the host, into the buffer before the rest.
        std::vector<piece> unpacks; ///< For the host, out of it afterwards.
    };

    batch_plan(const batch_entries& entries, const inputs& run);

    std::vector<piece> pieces; ///< For the kernel.
    std::vector<round> rounds;
    std::vector<piece> within_host;
    std::size_t host_bytes = 0;
    std::vector<const batch_entry*> with_files; ///< Those that share one pipeline.
    std::vector<const batch_entry*> alone;
    std::size_t bytes_together = 0;
    bool reads_plain = false;
    /// Whether the host touches memory that queued work could still be using.
    bool needs_idle_stream = false;

private:
    void add_row(const batch_entry& entry, std::size_t to, std::size_t from, entry_route by);
};

/// Throws `overlap` if an entry writes what another touches.
void check_entries_apart(const batch_entries& entries);
/// The same for ranges of files.
void check_files_apart(const batch_entries& entries);

void run_with_files(std::span<const batch_entry* const> entries, submission& work);

} // namespace ferry::inline FERRY_ABI::detail
