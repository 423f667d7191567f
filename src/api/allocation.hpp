#pragma once

#include "memory/blocks.hpp"

#include <ferry/detail/source.hpp>

namespace ferry::detail {

owned_block allocate_from_user(const recipe& how, std::size_t n, stream_cache* home);

/// An uninitialised block of `n` elements, from ferry or from the user's allocator.
inline owned_block allocate_elements(const recipe& how, std::size_t n, stream_cache* home) {
    if (how.make_source != nullptr) return allocate_from_user(how, n, home);
    return allocate_block(how.place, n * how.place.element_size, home);
}

} // namespace ferry::detail
