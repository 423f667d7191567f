#pragma once

// What ferry has queued on memory that has no block, such as Thrust's or RMM's. A call with no
// stream comes after that work too (rule 3). It is kept by address, since nothing else names it.

#include "runtime/timeline.hpp"

namespace ferry::detail::foreign_uses {

/// False if a call with no stream comes after the stream's work anyway.
[[nodiscard]] bool needed_for(const timeline& line);

void note(std::span<const std::byte> range, timeline& line, ticket at);
/// Covers the stream's work up to the next `await` of the range.
void declare(std::span<const std::byte> range, timeline& line);

/// Blocks until the work on any part of the range is done.
void await(std::span<const std::byte> range);

} // namespace ferry::detail::foreign_uses
