#pragma once

// Where timelines come from.

#include "runtime/timeline.hpp"

namespace ferry::detail {

/// Throws on a back end whose handles mean nothing to users.
void require_native_streams(std::string_view remedy);

std::shared_ptr<timeline> create_stream(stream_options options);
std::shared_ptr<timeline> borrow_stream(void* native);
/// For one call. Calls with the same stream share a timeline while any block remembers it.
std::shared_ptr<timeline> raw_stream(void* native);

timeline& default_stream(int device);
/// ferry's own non-blocking stream. Nothing on it ever waits for a user's work.
timeline& private_stream(int device);

} // namespace ferry::detail
