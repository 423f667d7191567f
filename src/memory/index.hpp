#pragma once

// Finds a block by address. It changes only when memory is taken from a supplier or returned.

#include "memory/block.hpp"

#include <functional>

namespace ferry::detail::index {

void add(block& memory);
void remove(const block& memory) noexcept;

/// A user's allocator may carve up one of ferry's blocks; then the part is found, not the whole.
[[nodiscard]] block* find(const void* address) noexcept;
/// Among the blocks from ferry's own allocators.
[[nodiscard]] block* find_own(const void* address) noexcept;

void set_label(block& memory, std::string_view label);

/// Visits every block, with the index locked.
void for_each(const std::function<void(const block&)>& visit);

} // namespace ferry::detail::index
