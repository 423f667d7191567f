// A byte is shared if  a + sum(i * a_stride) + u == b + sum(j * b_stride) + v  for some indices.
// Counting b's indices from their far end makes every term positive, which leaves one question: can
// a sum of bounded multiples of the strides land in a given window?

#include "base/shape.hpp"

#include <algorithm>
#include <numeric>

namespace ferry::inline FERRY_ABI::detail {
namespace {

struct term {
    std::size_t stride = 0;
    std::size_t most = 0;    ///< The largest multiple.
    std::size_t below = 0;   ///< The largest sum of the terms with smaller strides.
    std::size_t divisor = 0; ///< Of this and all smaller strides.
};

/// Tries the largest stride first. Few of its multiples leave a window that the rest can reach.
bool can_sum(std::span<const term> terms, std::size_t low, std::size_t high) noexcept {
    if (terms.empty()) return low == 0;
    const term& t = terms.front();
    if (high / t.divisor * t.divisor < low) return false;
    const std::size_t last = std::min(t.most, high / t.stride);
    for (std::size_t n = low > t.below ? ceil_div(low - t.below, t.stride) : 0; n <= last; ++n) {
        const std::size_t part = n * t.stride;
        if (can_sum(terms.subspan(1), low - std::min(low, part), high - part)) return true;
    }
    return false;
}

} // namespace

bool overlaps(const std::byte* a, const shape& a_rows, const std::byte* b,
              const shape& b_rows) noexcept {
    if (a_rows.width == 0 || b_rows.width == 0) return false;
    const std::size_t b_end = bits_of(b) + reach(b_rows);
    if (!range_at(a, reach(a_rows)).intersects({bits_of(b), b_end})) return false;

    std::array<term, std::size_t{2} * max_rank> all{};
    std::size_t used = 0;
    for (const shape* rows : {&a_rows, &b_rows}) {
        for (const axis& along : rows->axes()) {
            if (along.dst_stride == 0) continue;
            term& same = *std::ranges::find_if(
                all, [&](const term& t) { return t.stride == along.dst_stride || t.stride == 0; });
            if (std::exchange(same.stride, along.dst_stride) == 0) ++used;
            same.most += along.extent - 1;
        }
    }
    std::ranges::sort(all, std::greater{}, &term::stride);
    term smaller;
    for (std::size_t i = used; i-- != 0; smaller = all[i]) {
        all[i].below = smaller.below + smaller.most * smaller.stride;
        all[i].divisor = std::gcd(smaller.divisor, all[i].stride);
    }

    const std::size_t high = b_end - 1 - bits_of(a);
    const std::size_t slack = a_rows.width + b_rows.width - 2;
    return can_sum(std::span(all).first(used), high - std::min(high, slack), high);
}

} // namespace ferry::inline FERRY_ABI::detail
