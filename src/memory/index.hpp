#pragma once

// Finds a block by address. It changes only when memory is taken from a supplier or returned.
//
// ferry's own blocks never overlap. A lent one may lie in any other: a user's allocator may carve
// up a span, `pin` may lock a part of one, and two imported tensors may share memory.

#include "memory/block.hpp"

#include <functional>

namespace ferry::detail::index {

void add(block& memory);
void remove(const block& memory) noexcept;

/// The innermost block that holds all of the range; or else one that holds its start.
[[nodiscard]] block* find(std::span<const std::byte> range) noexcept;
/// Among the blocks from ferry's own allocators.
[[nodiscard]] block* find_own(const void* address) noexcept;
/// Whether there still is such a block, which held the address.
[[nodiscard]] bool holds(const block* memory, const std::byte* address) noexcept;

[[nodiscard]] bool has_lent() noexcept;
/// Whether a lent block of pinned memory, such as a `pin_guard`'s, meets the range.
[[nodiscard]] bool locks_part_of(std::span<const std::byte> range) noexcept;

void set_label(block& memory, std::string_view label);

// These visit with the index locked.
void for_each(const std::function<void(block&)>& visit);
/// Those that meet the range.
void for_each_lent(std::span<const std::byte> range, const std::function<void(block&)>& visit);

} // namespace ferry::detail::index
