#pragma once

// Pageable memory on its way to or from a device, through pinned memory.
// Both functions give false, with nothing done, if there is no pinned memory for them.

#include "transfer/job.hpp"
#include "transfer/submission.hpp"

namespace ferry::detail {

/// Keeps some chunks on the bus while several threads fill or empty others. It waits for the stream
/// first and is done on return, so a stream that cannot run holds no ring and no thread.
[[nodiscard]] bool copy_staged(const job& work, submission& order);

/// The same with one chunk, from the pinned cache. An upload does not wait.
[[nodiscard]] bool copy_packed(const job& work, submission& order);

} // namespace ferry::detail
