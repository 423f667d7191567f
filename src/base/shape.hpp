#pragma once

// The geometry of a strided copy. Only `copy_rows` and `fill_rows` touch memory.

#include "base/bytes.hpp"

#include <array>

namespace ferry::inline FERRY_ABI::detail {

/// The longest pattern that a back end fills with; it fits among a kernel's arguments.
inline constexpr std::size_t max_pattern_bytes = 256;

struct axis {
    std::size_t extent;
    std::size_t dst_stride; ///< In bytes.
    std::size_t src_stride; ///< In bytes.

    friend bool operator==(const axis&, const axis&) = default;
};

/// The bytes that a copy or a fill visits: rows of `width` contiguous bytes, repeated along each
/// axis. A flat copy has no axes.
struct shape {
    std::size_t width = 0;
    std::size_t rank = 0;
    std::array<axis, max_rank> all_axes; ///< The outermost first. Only `rank` of them are set.

    shape() noexcept {} // NOLINT: zeroing the unused axes would show in small copies
    explicit shape(std::size_t flat_bytes) noexcept : width(flat_bytes) {} // NOLINT: as above

    [[nodiscard]] std::span<axis> axes() noexcept { return {all_axes.data(), rank}; }
    [[nodiscard]] std::span<const axis> axes() const noexcept { return {all_axes.data(), rank}; }
    [[nodiscard]] bool flat() const noexcept { return rank == 0; }
    [[nodiscard]] std::size_t bytes() const noexcept { return width * rows(); }
    [[nodiscard]] std::size_t rows() const noexcept {
        std::size_t product = 1;
        for (const axis& a : axes()) product *= a.extent;
        return product;
    }

    void push(const axis& inner) noexcept { all_axes[rank++] = inner; }
    axis pop() noexcept { return all_axes[--rank]; }
};

/// Calls `visit(dst_offset, src_offset)` at each point of the axes.
template <class Visit>
void for_each_offset(std::span<const axis> axes, const Visit& visit, std::size_t dst = 0,
                     std::size_t src = 0) {
    if (axes.empty()) return visit(dst, src);
    const axis outer = axes.front();
    for (std::size_t i = 0; i < outer.extent; ++i) {
        if (axes.size() == 1) {
            visit(dst, src);
        } else {
            for_each_offset(axes.subspan(1), visit, dst, src);
        }
        dst += outer.dst_stride;
        src += outer.src_stride;
    }
}

/// Calls `use(width)`, with a constant for a narrow one, whose memcpy is then one load and one
/// store.
template <class Use> void with_fixed_width(std::size_t width, const Use& use) {
    switch (width) {
    case 1: return use(std::integral_constant<std::size_t, 1>{});
    case 2: return use(std::integral_constant<std::size_t, 2>{});
    case 4: return use(std::integral_constant<std::size_t, 4>{});
    case 8: return use(std::integral_constant<std::size_t, 8>{});
    case 16: return use(std::integral_constant<std::size_t, 16>{});
    default: return use(width);
    }
}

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

/// Whether two sets of rows, each by its destination strides, share a byte. It is exact:
/// interleaved columns of one grid do not.
[[nodiscard]] bool overlaps(const std::byte* a, const shape& a_rows, const std::byte* b,
                            const shape& b_rows) noexcept;

/// Copies on the calling thread.
void copy_rows(std::byte* dst, const std::byte* src, const shape& rows) noexcept;

/// Fills on the calling thread. Each row starts the pattern afresh.
void fill_rows(std::byte* dst, const shape& rows, std::span<const std::byte> pattern) noexcept;

} // namespace ferry::inline FERRY_ABI::detail
