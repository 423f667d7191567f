#pragma once

// Copies and fills by host threads. They return when done.

#include "base/shape.hpp"

namespace ferry::detail {

void copy_on_host(std::byte* dst, const std::byte* src, const shape& rows);
void fill_on_host(std::byte* dst, const shape& rows, std::span<const std::byte> pattern);

} // namespace ferry::detail
