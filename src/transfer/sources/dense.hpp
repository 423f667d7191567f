#pragma once

// Copies between memory and something that is no memory: a file, a function, or a table's rows.

#include "transfer/copy/chunks.hpp"
#include "transfer/copy/copy.hpp"

namespace ferry::inline FERRY_ABI::detail {

constexpr std::string_view role_of(bool is_destination) noexcept {
    return is_destination ? "the destination" : "the source";
}

/// Other memory that the host reads or writes for a dense side.
struct host_operand {
    const region& memory;
    std::string_view role;
    bool is_written = false;
    bool may_be_in_place = false; ///< It may be the very memory that is copied to or from.
};

/// Runs on the stream, or with none to its end. It is done with `other` on return.
void run_dense_copy(const region& memory, const dense_side& other, stream_state* stream,
                    std::initializer_list<host_operand> touched = {});

// Its steps, for batches.

/// The side that is no memory has no bytes in the task.
[[nodiscard]] copy_task check_dense_copy(const region& memory, bool is_destination);
[[nodiscard]] staging_task staging_task_of(const copy_task& task, const dense_side& other) noexcept;
void require_uncaptured(const stream_state* stream);
/// For a call that looks at its source before it can size the destination.
void come_after_host_functions(stream_state* stream);
/// The tasks' memory is all on the host, or all within reach of the submission's device.
route submit_dense(staging_list tasks, submission& work);

[[nodiscard]] std::size_t elements_in(const region& memory) noexcept;

} // namespace ferry::inline FERRY_ABI::detail
