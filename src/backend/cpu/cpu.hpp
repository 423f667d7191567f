#pragma once

#include "backend/cpu/thread_streams.hpp"

namespace ferry::detail {

std::unique_ptr<memory_ops> make_cpu_memory(const cpu_options& options, thread_streams& streams);

} // namespace ferry::detail
