#pragma once

// The two ways between a host side and a device, through pinned memory. Both give false, with
// nothing done, if there is no scratch memory for them.

#include "transfer/copy/chunks.hpp"
#include "transfer/submission.hpp"

namespace ferry::inline FERRY_ABI::detail {

/// Keeps some chunks on the bus while several threads fill or drain others. It waits for the stream
/// first and is done on return, so a stream that cannot run holds no ring and no thread. If it is
/// the `only_way`, it makes do with a pageable ring.
bool stage(staging_list tasks, submission& work, bool only_way);
/// The same with one chunk. An upload does not wait.
[[nodiscard]] bool pack(const staging_task& task, submission& work);

} // namespace ferry::inline FERRY_ABI::detail
