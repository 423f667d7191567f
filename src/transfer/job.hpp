#pragma once

#include "transfer/operand.hpp"

namespace ferry::detail {

/// One copy, with its types erased and all its checks made.
struct job {
    copy_kind kind;
    operand dst;
    operand src;
    shape rows; ///< Simplified; of width 0 if nothing moves.
    std::size_t element_size;

    /// Of a copy with one pageable side: whether that is the source.
    [[nodiscard]] bool upload() const noexcept { return src.pageable(); }

    /// Whether rule 4 makes the call wait for the copy. A pageable source is read on the spot.
    [[nodiscard]] bool must_complete() const noexcept {
        return dst.plain() || (src.plain() && !src.pageable());
    }
};

/// Throws unless the two regions are where they claim, equal in shape, and apart.
[[nodiscard]] job lower(copy_kind kind, const region& dst, const region& src);

/// Throws if any byte is among a destination's rows twice.
void require_distinct(const shape& written);

} // namespace ferry::detail
