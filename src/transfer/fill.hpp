#pragma once

#include "transfer/operand.hpp"

namespace ferry::detail {

/// Writes `value` to every element, on the stream or with none to its end.
void run_fill(const region& dst, const void* value, stream_state* stream);

/// Fills all of a block that nobody else has seen yet, and waits for no work of the user's.
/// With a stream, a block that the host cannot fill is ready after that stream's fill.
void initialise(block& memory, std::span<const std::byte> value, stream_state* stream);

} // namespace ferry::detail
