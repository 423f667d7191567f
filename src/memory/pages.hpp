#pragma once

// Large host memory straight from the kernel. With huge pages there are 512 times fewer to fault
// in, and to lock.

#include "base/bytes.hpp"

namespace ferry::inline FERRY_ABI::detail {

inline constexpr std::size_t huge_page_bytes = 2 * MiB;

/// Zeroed and untouched; null if refused. `bytes` is a multiple of `huge_page_bytes`.
std::byte* map_pages(std::size_t bytes) noexcept;
void unmap_pages(std::byte* start, std::size_t bytes) noexcept;

/// For memory that is about to be overwritten whole. If it looks untouched, faults it in on several
/// threads, each on huge pages of its own.
void fault_in(std::byte* start, std::size_t bytes);

/// Readies pages for locking: faults them in, and keeps them out of a forked child, whose
/// copy-on-write could otherwise move them from under the device.
void prepare_for_locking(std::byte* start, std::size_t bytes);

} // namespace ferry::inline FERRY_ABI::detail
