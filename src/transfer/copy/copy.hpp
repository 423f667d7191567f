#pragma once

// One copy: its checks, the choice of its route, and that route's work.

#include "transfer/copy/route.hpp"
#include "transfer/submission.hpp"

#include <optional>

namespace ferry::inline FERRY_ABI::detail {

/// One copy, with its types erased and all its checks made.
struct copy_task {
    copy_kind kind;
    operand dst;
    operand src;
    shape rows; ///< Simplified; of width 0 if nothing moves.
    std::size_t element_size;

    /// Whether rule 4 makes the call wait for the copy. A pageable source is read on the spot.
    [[nodiscard]] bool must_complete() const noexcept {
        return dst.plain() || (src.plain() && !src.pageable());
    }
};

// The steps of `run_copy`, for batches and tests.

/// Throws unless the two regions are where they claim, equal in shape, and apart.
[[nodiscard]] copy_task check_copy(copy_kind kind, const region& dst, const region& src);
[[nodiscard]] route_inputs route_inputs_of(const copy_task& task);
/// Queues the copy, by the quickest route unless one is named, and finishes the submission.
void submit_copy(const copy_task& task, submission& work,
                 std::optional<route> forced = std::nullopt);

/// The driver's flat or 2D copy, repeated along any further axes. It takes any memory.
void queue_by_driver(copy_kind kind, typed_pointer dst, typed_pointer src, const shape& rows,
                     stream_handle s);
/// That or a kernel, whichever is quicker, for memory that needs no staging.
void queue_direct(copy_kind kind, typed_pointer dst, typed_pointer src, const shape& rows,
                  stream_handle s);

// `stage` and `pack` for a copy with one pageable side.
[[nodiscard]] bool copy_staged(const copy_task& task, submission& work);
[[nodiscard]] bool copy_packed(const copy_task& task, submission& work);

} // namespace ferry::inline FERRY_ABI::detail
