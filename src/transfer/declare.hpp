#pragma once

#include "transfer/operand.hpp"

namespace ferry::detail {

/// What `on` does. With no stream it means the default stream.
void run_declare(const region& used, timeline* stream);

} // namespace ferry::detail
