#include "base/shape.hpp"
#include "base/thresholds.hpp"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace ferry::detail {
namespace {

template <std::size_t N> using fixed = std::integral_constant<std::size_t, N>;

void fill_row(std::byte* row, std::size_t width, std::span<const std::byte> pattern) noexcept {
    if (pattern.size() == 1) {
        std::memset(row, std::to_integer<int>(pattern.front()), width);
        return;
    }
    std::size_t stamp = pattern.size();
    std::memcpy(row, pattern.data(), stamp);
    for (std::size_t done = stamp; done < width;) {
        const std::size_t n = std::min(stamp, width - done);
        std::memcpy(row + done, row, n);
        done += n;
        if (done <= threshold::host_fill_stamp_bytes) stamp = done;
    }
}

} // namespace

void copy_rows(std::byte* dst, const std::byte* src, const shape& rows) noexcept {
    // With the width known at compile time, a narrow row is one load and one store.
    const auto copy_with = [&](auto width) {
        for_each_offset(rows.axes(), [=](std::size_t to, std::size_t from) {
            std::memcpy(dst + to, src + from, width);
        });
    };
    switch (rows.width) {
    case 0: return;
    case 1: return copy_with(fixed<1>{});
    case 2: return copy_with(fixed<2>{});
    case 4: return copy_with(fixed<4>{});
    case 8: return copy_with(fixed<8>{});
    case 16: return copy_with(fixed<16>{});
    default: return copy_with(rows.width);
    }
}

void fill_rows(std::byte* dst, const shape& rows, std::span<const std::byte> pattern) noexcept {
    for_each_offset(rows.axes(),
                    [&](std::size_t to, std::size_t) { fill_row(dst + to, rows.width, pattern); });
}

} // namespace ferry::detail
