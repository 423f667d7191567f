#pragma once

// Passing memory, with its order, to and from another library.

#include <ferry/detail/storage.hpp>

namespace ferry::detail {

/// Orders the stream, or with none the host, after all work on an owner's memory, which from now
/// on is freed only after any work at all. Gives its device.
int hand_over(const region& whole, stream_arg consumer, call_site site);

/// Tracks memory that is ready in the order of `s`, and calls `give_back(context)` after its uses.
storage take_over(const region& whole, void* context, void (*give_back)(void*), const stream& s,
                  call_site site);

} // namespace ferry::detail
