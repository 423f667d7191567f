#pragma once

// Pure geometry: no memory is touched and no driver is asked.

#include "backend/shape.hpp"

namespace ferry::detail {

/// The same bytes in the fewest axes: those of extent 1 dropped, the others ordered by destination
/// stride, and dense neighbours merged into each other or into the row.
[[nodiscard]] shape simplified(const shape& rows) noexcept;

/// The copy in the other direction.
[[nodiscard]] shape reversed(shape rows) noexcept;

/// The copy that gathers the source into a dense buffer, in the order of the axes.
[[nodiscard]] shape into_dense(shape rows) noexcept;
/// The copy that scatters such a buffer to the destination.
[[nodiscard]] shape from_dense(const shape& rows) noexcept;

/// The distance from the destination's first byte to just past its last.
[[nodiscard]] std::size_t reach(const shape& rows) noexcept;

/// Whether each axis of a simplified shape's destination steps past all that the inner ones
/// cover, so that no byte is visited twice.
[[nodiscard]] bool is_nested(const shape& rows) noexcept;

/// Cuts a shape into numbered boxes of at most `limit` bytes. A row is cut only at a multiple of
/// `unit` bytes; a box is larger than the limit only if the unit is.
class tiling {
public:
    struct tile {
        std::size_t dst_offset;
        std::size_t src_offset;
        shape rows;
    };

    tiling(const shape& rows, std::size_t limit, std::size_t unit = 1) noexcept;

    [[nodiscard]] std::size_t size() const noexcept { return cuts_ * outer_.rows(); }
    [[nodiscard]] tile operator[](std::size_t number) const noexcept;

private:
    shape outer_; ///< The axes along which a tile has extent 1.
    axis cut_;    ///< The axis that is cut in steps; the row's bytes if `inner_` is empty.
    shape inner_; ///< What each index of `cut_` covers.
    std::size_t step_;
    std::size_t cuts_;
};

} // namespace ferry::detail
