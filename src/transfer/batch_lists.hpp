#pragma once

#include "transfer/batch_plan.hpp"

#include <atomic>

namespace ferry::detail {

/// Queues a round's pieces for the copy engines. `found_idle` is the batch's memory of how its
/// last run found its stream; a wrong one costs only time.
void queue_lists(const batch_plan::round& part, std::byte* scratch, stream_handle s,
                 std::atomic<bool>& found_idle);

/// If the back end has no way to take the pieces together, it gets them one by one.
void check_or_queue_each(const status& together, std::span<const piece> pieces, std::byte* scratch,
                         stream_handle s);

} // namespace ferry::detail
