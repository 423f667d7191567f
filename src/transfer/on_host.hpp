#pragma once

// Copies and fills by host threads. They return when done.

#include "backend/shape.hpp"

namespace ferry::detail {

void copy_on_host(std::byte* dst, const std::byte* src, const shape& rows);
void fill_on_host(std::byte* dst, const shape& rows, std::span<const std::byte> pattern);

/// One thread's part of a copy of `total_bytes`. A copy too large for the caches goes around them.
void copy_part(std::byte* dst, const std::byte* src, const shape& part,
               std::size_t total_bytes) noexcept;

} // namespace ferry::detail
