#pragma once

// The routes that only queue work.

#include "backend/backend.hpp"

namespace ferry::detail {

/// The driver's flat or 2D copy, repeated along any further axes. It takes any memory.
void queue_by_driver(copy_kind kind, place dst, place src, const shape& rows, stream_handle s);

void queue_by_kernel(place dst, place src, const shape& rows, stream_handle s);

/// The better of the two, for a part of a copy with one side in ferry's pinned memory.
void queue_part(copy_kind kind, place dst, place src, const shape& rows, stream_handle s);

} // namespace ferry::detail
