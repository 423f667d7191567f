#pragma once

// Takes memory from a supplier and, through block_ptr, gives it back. Nothing here caches.

#include "memory/block.hpp"

namespace ferry::detail {

/// A block with no memory yet.
block_ptr blank(space where, int device);

/// The size of the block that `supply` gives for a request.
std::size_t supplied_size(space where, std::size_t bytes);

/// Memory that is usable at once, anywhere. Null if there is not enough.
block_ptr supply(space where, int device, std::size_t bytes);

/// Memory that is usable in the stream's order. Null if there is not enough.
block_ptr supply_from_pool(timeline& line, std::size_t bytes);

/// Returns a pool's block in the stream's order, after its sealed uses. Any other way of dropping
/// such a block waits for the whole device.
void return_to_pool(block& memory, timeline& line) noexcept;

bool has_pool(int device);
/// Gives the pool's idle memory to the driver, if `trim`, and brings the counters up to date.
void refresh_pool(int device, bool trim);

/// Enters memory that is not ferry's own.
block_ptr supply_from(std::unique_ptr<lender> owner, place start, std::size_t bytes);

} // namespace ferry::detail
