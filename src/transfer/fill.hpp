#pragma once

#include "transfer/operand.hpp"

namespace ferry::detail {

/// Writes `value` to every element, on the stream or with none to its end.
void run_fill(const region& dst, const void* value, timeline* stream);

/// Fills the start of a block that nobody else has seen yet, and waits for no work of the user's.
/// With a stream, a block that the host cannot fill is born on that stream.
void initialise(block& memory, std::size_t bytes, std::span<const std::byte> value,
                timeline* stream);

} // namespace ferry::detail
