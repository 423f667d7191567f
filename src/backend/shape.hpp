#pragma once

#include <ferry/detail/region.hpp>

#include <array>
#include <cstddef>
#include <span>

namespace ferry::detail {

inline std::uintptr_t bits_of(const void* p) noexcept {
    return reinterpret_cast<std::uintptr_t>(p);
}
inline bool meet(std::span<const std::byte> a, std::span<const std::byte> b) noexcept {
    return bits_of(a.data()) < bits_of(b.data()) + b.size() &&
           bits_of(b.data()) < bits_of(a.data()) + a.size();
}
/// The least range that holds both.
inline std::span<const std::byte> hull(std::span<const std::byte> a,
                                       std::span<const std::byte> b) noexcept {
    if (bits_of(b.data()) < bits_of(a.data())) std::swap(a, b);
    const std::size_t to_end_of_b = bits_of(b.data()) - bits_of(a.data()) + b.size();
    return {a.data(), to_end_of_b > a.size() ? to_end_of_b : a.size()};
}
constexpr std::size_t ceil_div(std::size_t a, std::size_t b) noexcept { return (a + b - 1) / b; }
constexpr std::size_t round_up(std::size_t a, std::size_t b) noexcept { return ceil_div(a, b) * b; }

inline constexpr std::size_t cache_line_bytes = 64;
inline constexpr std::size_t KiB = 1024;
inline constexpr std::size_t MiB = 1024 * KiB;
inline constexpr std::size_t GiB = 1024 * MiB;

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

/// Copies on the calling thread.
void copy_rows(std::byte* dst, const std::byte* src, const shape& rows) noexcept;

/// Fills on the calling thread. Each row starts the pattern afresh.
void fill_rows(std::byte* dst, const shape& rows, std::span<const std::byte> pattern) noexcept;

} // namespace ferry::detail
