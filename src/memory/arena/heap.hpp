#pragma once

#include "base/bytes.hpp"

#include <array>
#include <bit>
#include <vector>

namespace ferry::inline FERRY_ABI::detail {

struct segment;

/// Splits segments into ranges and merges those again, in constant time: two-level segregated fit.
/// It is only bookkeeping. It touches no memory that it manages, and its user does the locking.
///
/// The ranges of a segment tile it, and no two free ones are neighbours. Each free one is in the
/// bin for its size. Sizes are unpredictable, so the bins are kept without branches.
class heap {
public:
    struct range {
        segment* whole;
        std::size_t offset;
        std::size_t bytes;
        range* before; ///< In the segment; null at its ends.
        range* after;
        range** link = nullptr; ///< What points to it in its bin, while it is free.
        range* next = nullptr;

        [[nodiscard]] bool is_free() const noexcept { return link != nullptr; }
        [[nodiscard]] bool is_idle_segment() const noexcept {
            return is_free() && before == after; // only two nulls are equal
        }
    };

    /// No request is smaller than 2 to the power of `min_bits`, which is at least 5.
    explicit heap(unsigned min_bits) noexcept : min_bits_(min_bits) {}
    heap(heap&&) = delete;

    /// Gives the segment's first range, which stays the same until the segment is removed.
    range* add_segment(segment* whole, std::size_t bytes);
    void remove_segment(range* idle) noexcept;

    /// Null if no free range is large enough. If it throws, nothing has changed.
    [[nodiscard]] range* allocate(std::size_t bytes);
    /// Gives the free range that it became a part of.
    range* deallocate(range* used) noexcept;

    /// The bytes of all segments, and of those that are wholly free.
    [[nodiscard]] std::size_t held() const noexcept { return held_; }
    [[nodiscard]] std::size_t idle() const noexcept { return idle_; }

private:
    /// The sizes from one power of two to the next have 2 to this power of bins.
    static constexpr unsigned bin_bits = 5;
    static constexpr unsigned word_bits = 64;

    /// Bin 0 is for ranges that are smaller than any request.
    [[nodiscard]] unsigned bin_of(std::size_t bytes) const noexcept;
    [[nodiscard]] range* find_fit(std::size_t bytes) const noexcept;
    void insert(range* free) noexcept;
    void remove(range* free) noexcept;
    void absorb_next(range* first) noexcept;
    void ensure_spare();

    const unsigned min_bits_;
    std::uint64_t filled_words_ = 0; ///< A bit for each word of `filled_` that is not 0.
    std::array<std::uint64_t, 1U << bin_bits> filled_{}; ///< A bit for each bin with a range.
    std::vector<range*> bins_;
    range end_{}; ///< Ends every bin.
    range* spare_ = nullptr;
    std::size_t held_ = 0;
    std::size_t idle_ = 0;
    std::vector<std::vector<range>> records_;
};

} // namespace ferry::inline FERRY_ABI::detail
