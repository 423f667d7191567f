#pragma once

// The calls that move no data of their own.

#include "transfer/operand.hpp"

#include <ferry/managed.hpp>

namespace ferry::detail {

/// Orders the stream, or with none the host, after all that may still use the block.
void come_after_uses(block& memory, timeline* line);

/// What `on` does. With no stream it means the default stream.
void run_declare(const region& used, timeline* stream);
void run_prefetch(const region& range, space to, timeline* stream);
void run_advise(const region& range, advice hint);

} // namespace ferry::detail
