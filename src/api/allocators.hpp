#pragma once

#include "memory/allocate.hpp"

#include <ferry/detail/erased_allocator.hpp>

namespace ferry::detail {

owned_block allocate_from_user(const allocation_spec& spec, std::size_t n, stream_cache* home);

/// An uninitialised block of `n` elements, from ferry or from the user's allocator.
inline owned_block allocate_elements(const allocation_spec& spec, std::size_t n,
                                     stream_cache* home) {
    if (spec.erase != nullptr) return allocate_from_user(spec, n, home);
    return allocate_block(spec.params, n * spec.params.element_size, home);
}

} // namespace ferry::detail
