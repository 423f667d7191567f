#pragma once

// Pageable memory on its way to or from a device, through pinned memory.

#include "transfer/job.hpp"
#include "transfer/submission.hpp"

namespace ferry::detail {

/// Copies on several threads, each of which keeps one chunk on the bus while it fills or empties
/// another. It waits for the stream first and is done on return, so pinned chunks are never held
/// by a stream that cannot run. False, with nothing done, if there is no pinned memory for it.
[[nodiscard]] bool copy_staged(const job& work, submission& order);

/// Gathers a small upload into a pooled block and queues it, without waiting. False as above.
[[nodiscard]] bool upload_packed(const job& work, submission& order);

} // namespace ferry::detail
