#pragma once

#include "backend/shape.hpp"

namespace ferry::detail {

inline bool meet(std::span<const std::byte> a, std::span<const std::byte> b) noexcept {
    return bits_of(a.data()) < bits_of(b.data()) + b.size() &&
           bits_of(b.data()) < bits_of(a.data()) + a.size();
}

/// Whether two sets of rows, each by its destination strides, share a byte. It is exact:
/// interleaved columns of one grid do not.
[[nodiscard]] bool overlaps(const std::byte* a, const shape& a_rows, const std::byte* b,
                            const shape& b_rows) noexcept;

} // namespace ferry::detail
