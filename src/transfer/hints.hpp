#pragma once

// Hints about managed memory.

#include "transfer/operand.hpp"

#include <ferry/managed.hpp>

namespace ferry::detail {

void run_prefetch(const region& range, space to, timeline* stream);
void run_advise(const region& range, advice hint);

} // namespace ferry::detail
