#pragma once

// Sizes, addresses, ranges of addresses, and which side of the bus a space is on.

#include <ferry/space.hpp>

#include <algorithm>
#include <span>

namespace ferry::inline FERRY_ABI::detail {

inline constexpr std::size_t cache_line_bytes = 64;
inline constexpr std::size_t KiB = 1024;
inline constexpr std::size_t MiB = 1024 * KiB;
inline constexpr std::size_t GiB = 1024 * MiB;
/// Far past any machine, and far enough from SIZE_MAX that rounding up cannot wrap.
inline constexpr std::size_t max_size_bytes = std::size_t{1} << 60;

constexpr std::size_t ceil_div(std::size_t a, std::size_t b) noexcept { return (a + b - 1) / b; }
constexpr std::size_t round_up(std::size_t a, std::size_t b) noexcept { return ceil_div(a, b) * b; }

/// Whether its pages always lie in the host's memory, which managed ones do not.
constexpr bool is_host_side(space where) noexcept {
    return where == space::host || where == space::pinned;
}

inline std::uintptr_t bits_of(const void* p) noexcept {
    return reinterpret_cast<std::uintptr_t>(p);
}

/// The addresses from `begin` up to, but not including, `end`.
struct byte_range {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;

    [[nodiscard]] bool empty() const noexcept { return begin == end; }
    [[nodiscard]] bool intersects(byte_range other) const noexcept {
        return std::max(begin, other.begin) < std::min(end, other.end);
    }
    /// The least range that holds both.
    [[nodiscard]] byte_range hull(byte_range other) const noexcept {
        return empty() ? other : byte_range{std::min(begin, other.begin), std::max(end, other.end)};
    }
    friend auto operator<=>(const byte_range&, const byte_range&) = default;
};

inline byte_range range_at(const void* start, std::size_t bytes) noexcept {
    return {bits_of(start), bits_of(start) + bytes};
}

} // namespace ferry::inline FERRY_ABI::detail
