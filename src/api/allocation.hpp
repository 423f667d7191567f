#pragma once

#include "memory/blocks.hpp"

#include <ferry/detail/source.hpp>

namespace ferry::detail {

/// An uninitialised block of `n` elements, from ferry or from the user's allocator.
owned_block allocate_elements(const recipe& how, std::size_t n, stream_cache* home);

} // namespace ferry::detail
