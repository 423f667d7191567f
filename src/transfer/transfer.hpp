#pragma once

// The operations on memory. Each runs on the stream, or with none to its end.

#include "transfer/operand.hpp"

namespace ferry::inline FERRY_ABI::detail {

void run_copy(copy_kind kind, const region& dst, const region& src, stream_state* stream);
void run_fill(const region& dst, const void* value, stream_state* stream);

/// Fills all of a block that nobody else has seen yet, and waits for no work of the user's.
/// With a stream, a block that the host cannot fill is ready after that stream's fill.
void initialise(block& memory, std::span<const std::byte> value, stream_state* stream);

/// What `on` does, for a kernel that the user is about to queue. No stream is the default stream.
void declare_use(const region& used, stream_state* given);
void end_declared_use(const region& used, stream_state* given);

/// Blocks until all that ferry queued on the operand's memory, or that was declared on it, is done,
/// under whichever name.
void wait_for_work_on(const operand& side);

// On the host's threads. They return when done.
void copy_on_host(std::byte* dst, const std::byte* src, const shape& rows);
void fill_on_host(std::byte* dst, const shape& rows, std::span<const std::byte> pattern);

/// How much of the rows each of so many threads takes at a time.
[[nodiscard]] std::size_t host_part_bytes(const shape& rows, unsigned threads) noexcept;

/// On the calling thread. If the destination `is_cold`, long rows go around the caches, which
/// spares reading it in first. True if they did.
bool copy_rows_on_host(std::byte* dst, const std::byte* src, const shape& rows,
                       bool is_cold) noexcept;

} // namespace ferry::inline FERRY_ABI::detail
