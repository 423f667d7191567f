#pragma once

// Large host memory straight from the kernel. With huge pages there are far fewer to fault in,
// and to lock.

#include "base/os.hpp"

namespace ferry::inline FERRY_ABI::detail {

/// The size to give `map_pages`: whole huge pages, where they waste at most a third.
[[nodiscard]] std::size_t mapping_bytes(std::size_t bytes) noexcept;

/// For memory that is about to be overwritten whole. If it looks untouched, faults it in on several
/// threads, each on huge pages of its own.
void fault_in(std::byte* start, std::size_t bytes);

/// Readies pages for locking: faults them in, and keeps them out of a forked child, whose
/// copy-on-write could otherwise move them from under the device.
void prepare_for_locking(std::byte* start, std::size_t bytes);

} // namespace ferry::inline FERRY_ABI::detail
