#pragma once

#include "backend/shape.hpp"

namespace ferry::detail {

/// Whether two sets of rows, each by its destination strides, share a byte. It is exact:
/// interleaved columns of one grid do not.
[[nodiscard]] bool overlaps(const std::byte* a, const shape& a_rows, const std::byte* b,
                            const shape& b_rows) noexcept;

} // namespace ferry::detail
