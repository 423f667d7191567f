#pragma once

// Every number that trades speed against memory or one route against another, with its reason.
// None changes a result. The sizes were measured on the host that docs/performance.md names. The
// limits on memory are small, or shares of the machine, so that they suit a laptop too.

#include "base/bytes.hpp"

#include <array>
#include <chrono>

namespace ferry::inline FERRY_ABI::detail::threshold {

// Copies of pageable memory.

/// Up to here the driver's own staging of a flat upload is as fast, and does not wait.
inline constexpr std::size_t driver_upload_bytes = MiB;
/// So it is for short rows of whole 16-byte words up to here, and for long ones up to
/// `packed_bytes`. With any other rows it is far slower.
inline constexpr std::size_t driver_rows_upload_bytes = 128 * KiB;
/// The driver takes so little pageable memory sooner than a pinned buffer and its event.
inline constexpr std::size_t inline_upload_bytes = 32 * KiB;
/// The driver stages rows this long as fast as one core of ferry's can, or faster.
inline constexpr std::size_t driver_row_bytes = 128;
/// Up to here a pipeline wins little by overlap, and loses more if its threads have to wake.
inline constexpr std::size_t packed_bytes = 640 * KiB;
/// From here a packed download beats the driver only while ferry's buffer is in the caches.
inline constexpr std::size_t warm_download_bytes = 32 * KiB;
/// A flat copy repays waking them from here.
inline constexpr std::size_t waking_upload_bytes = 2 * MiB;
inline constexpr std::size_t waking_download_bytes = MiB;

// Strided copies that need no staging.

/// Over the bus a copy engine pays for each row and a kernel for each byte; a row costs the engine
/// as much as this many bytes cost a kernel.
inline constexpr std::size_t engine_row_bytes = 64;
/// The engine starts sooner, by the time that a kernel takes for this much.
inline constexpr std::size_t engine_head_start_bytes = 176 * KiB;
/// A kernel's narrower word takes as long as one of this size.
inline constexpr std::size_t min_word_bytes = 4;
/// On the device, the driver realigns rows of this length that a kernel would copy in such words.
inline constexpr std::size_t realigned_row_bytes = 256;
/// On a thinner plane most of a transposing kernel's tile would be empty.
inline constexpr std::size_t min_transposed_extent = 16;

// Host threads.

/// Past this many the memory and the bus are full.
inline constexpr int max_copy_threads = 16;
/// Sleeping and waking cost about this much. So a caller polls for so long before it sleeps between
/// looks, and in a row of copies the helpers wait so long for the next.
inline constexpr std::chrono::microseconds spin_time{200};
inline constexpr std::chrono::microseconds poll_period{50};
/// A helper that finds no part for so long is one more than the bus needs.
inline constexpr std::chrono::microseconds helper_patience{100};
/// A helper offers its core so often, which is well within the scheduler's shortest time slice.
inline constexpr std::chrono::microseconds helper_turn{400};
/// The driver is a little faster than a caller whose helpers never come. It gets such copies for so
/// long, and then one tries the helpers again.
inline constexpr std::chrono::milliseconds busy_host_time{50};
/// A stream's own thread ends after so long without work, and starts again with the next.
inline constexpr std::chrono::milliseconds thread_linger{20};
/// A thread takes about as long for one row as for this many contiguous bytes.
inline constexpr std::size_t row_cost_bytes = 128;
/// The least work that repays one more thread.
inline constexpr std::size_t bytes_per_thread = 128 * KiB;
/// One that has to wake first needs this many times as much.
inline constexpr std::size_t waking_cost = 2;
/// Threads share a copy evenly if each takes so many parts, but a smaller part is mostly overhead.
inline constexpr std::size_t parts_per_thread = 8;
inline constexpr std::size_t min_part_bytes = 32 * KiB;

// Copies and fills within the host.

/// From here the destination would not stay in the caches, so reading it in first is wasted. An
/// upload this long is quicker through the shared cache than through memory, given the threads.
inline constexpr std::size_t streaming_bytes = 16 * MiB;
/// memcpy goes around the caches too soon for a copy that fits them, unless it is given so little.
inline constexpr std::size_t cached_part_bytes = 256 * KiB;
/// Rows this long can go around the caches. On one core the driver does that best, from the size
/// at which the core's own cache is too small.
inline constexpr std::size_t long_row_bytes = 4 * KiB;
inline constexpr std::size_t uncached_bytes = MiB;
/// A fill doubles what it has written up to this size, which stays in the first-level cache.
inline constexpr std::size_t host_fill_stamp_bytes = 8 * KiB;

// The staging pipeline.

/// With so many chunks, filling and draining it is a small part of the copy.
inline constexpr std::size_t chunks_wanted = 8;
/// A smaller chunk costs more in overhead on the bus than it wins in overlap.
inline constexpr std::size_t min_chunk_bytes = 256 * KiB;
/// The bus is at its limit from here, but only a long copy repays waiting for such a first chunk.
inline constexpr std::size_t max_chunk_bytes = 4 * MiB;
inline constexpr std::size_t long_copy_bytes = 256 * MiB;
/// The chunks of a flat upload can be joined, so they stay small and the bus starts early.
inline constexpr std::size_t joined_chunk_bytes = 512 * KiB;
/// And they take turns in so little memory that it stays in the shared cache.
inline constexpr std::size_t joined_chunks_at_once = 24;
/// Eight of the largest chunks, which keep the bus and the threads from waiting for each other.
inline constexpr std::size_t ring_bytes = 32 * MiB;
/// So that all threads can work on one chunk.
inline constexpr std::size_t max_staged_part_bytes = 64 * KiB;
/// With so many helpers at work, the caller does more good by answering the bus at once than by
/// copying.
inline constexpr unsigned enough_helpers = 6;
/// The bus is slow to reach lines in a core's own cache, but demoting them halves that core's
/// speed. It pays while each thread's share is too small to leave the cache by itself, and for
/// longer when there are threads to spare: in an upload, then, at any size.
inline constexpr std::size_t cached_share_bytes = 512 * KiB;
inline constexpr unsigned spare_threads = 12;
inline constexpr std::size_t spare_share_bytes = 6 * MiB;
/// With fewer really at work, as on a busy host, the cores are slower than the bus in any case.
inline constexpr std::size_t demoting_threads = 3;

// Files, gathers and lists.

/// A thread reads this much of a file at a time, which hides the system call and keeps a disk busy.
inline constexpr std::size_t file_read_bytes = 256 * KiB;
/// A shorter read is better served by the kernel's readahead.
inline constexpr std::size_t min_direct_bytes = 128 * KiB;
/// Each kind of read is timed over so much, which outlasts that readahead.
inline constexpr std::size_t read_trial_bytes = 32 * MiB;
/// One thread copies from the page cache at several times this rate.
inline constexpr double cached_bytes_per_second = 1e9;
/// From here a write first asks for its room on the disk, so that a full one is found at once.
inline constexpr std::size_t reserved_write_bytes = 64 * KiB;
/// So many of a batch's entries share one pipeline, which bounds the memory for their plans.
inline constexpr std::size_t max_staged_entries = 4096;
/// A core can wait for about so many cache lines at once. Past the start of a long row, its own
/// prefetching takes over.
inline constexpr std::size_t prefetched_lines = 32;
inline constexpr std::size_t prefetched_row_bytes = 512;
inline constexpr std::size_t prefetched_lists = 8;
/// Reading a list's size costs as much as copying this many bytes.
inline constexpr std::size_t list_cost_bytes = 32;

// Batches.

/// Over the bus the copy engines start sooner than a kernel, and then pay for each entry. So they
/// take a batch with this few short entries, and the long entries of any.
inline constexpr std::size_t few_entries = 10;
inline constexpr std::size_t long_entry_bytes = 256 * KiB;
/// The driver reads so little pageable memory sooner than ferry can pack it.
inline constexpr std::size_t max_unpacked_entry_bytes = 64 * KiB;
/// A larger entry is as fast alone: with a plain side, and in the kernel.
inline constexpr std::size_t max_plain_entry_bytes = 256 * KiB;
inline constexpr std::size_t max_kernel_entry_bytes = 2 * MiB;
/// An entry with more rows is faster in the strided kernel, unless each row fills a warp.
inline constexpr std::size_t max_entry_rows = 128;
inline constexpr std::size_t warp_row_bytes = 512;
/// Bounds the pinned memory of a run, and lets packing overlap with the bus.
inline constexpr std::size_t batch_round_bytes = 4 * MiB;

// Memory.

/// Host memory from this size comes straight from the kernel, on huge pages.
inline constexpr std::size_t huge_allocation_bytes = 4 * MiB;
/// Only whole mappings can be unmapped, so this is how closely a growable span shrinks. Each
/// mapping more makes growing slower.
inline constexpr std::size_t max_mapping_bytes = GiB;
/// An arena's segments double until it holds this much. Then each adds this fraction, which bounds
/// the slack; a smaller one costs more calls to the driver than it saves memory.
inline constexpr std::size_t doubled_arena_bytes = 2 * MiB;
inline constexpr std::size_t segment_share = 12;
/// For each tier, the most that one of its blocks can strand.
inline constexpr std::array max_segment_bytes{2 * MiB, 128 * MiB, 32 * GiB, max_size_bytes};
/// Pinning or managing memory costs a millisecond, however little it is.
inline constexpr std::size_t min_shared_segment_bytes = 2 * MiB;
/// An arena keeps so many records of blocks, which spares most allocations a call of `new`.
inline constexpr std::size_t spare_records = 32;

/// The streams' arenas keep this fraction of a device idle: 2.5 GiB of 80, for eight busy streams.
inline constexpr std::size_t device_idle_share = 32;
/// No stream can take from another's arena, so each keeps at most this many times what it leaves.
inline constexpr std::size_t kept_per_byte_left = 4;
/// Pinned and managed arenas keep this fraction of their kind of memory, and at most this much.
inline constexpr std::size_t shared_idle_share = 16;
inline constexpr std::size_t shared_idle_bytes = GiB;
/// Reaching `memory_limit` waits for the device, so only this fraction of it stays idle.
inline constexpr std::size_t memory_limit_share = 8;
/// Past those limits a segment stays this long, since a program that comes back for it sooner would
/// spend much of its time in the driver. The arena looks so often.
inline constexpr std::chrono::seconds idle_time{1};
inline constexpr std::chrono::milliseconds idle_scan_period{100};
/// With under this fraction of a stream's arena in use, the program is done with the rest. A few
/// large spans of random sizes often leave half of it idle, and then need it again.
inline constexpr std::size_t busy_share = 8;
/// From this fraction of the idle limit, a thread awaits the blocks that other streams still use.
inline constexpr std::size_t pending_share = 2;
/// A dropped block keeps the streams that used it alive, and with many alive the driver waits for
/// the device to make another. So an arena looks for finished ones after this many.
inline constexpr std::size_t blocks_per_collection = 8;
/// A stream's arena tells the process's counter of a change past both of these.
inline constexpr std::size_t unpublished_bytes = 2 * MiB;
inline constexpr std::size_t unpublished_share = 64;
/// A stream's dropped blocks in flight: 5 ms of the fastest bus, enough for the host to run ahead.
inline constexpr std::size_t max_pending_bytes = 256 * MiB;

/// Scratch buffers come in these sizes, at most so many of each for a device: 193 MiB in all. Four
/// rings fill the bus. The others let a stream run a few milliseconds behind the host.
struct scratch_class {
    std::size_t bytes;
    std::size_t max_count;
};
inline constexpr std::array scratch_classes{
    scratch_class{16 * KiB, 64}, scratch_class{128 * KiB, 64}, scratch_class{MiB, 24},
    scratch_class{batch_round_bytes, 8}, scratch_class{ring_bytes, 4}};

/// Making an event costs as much as a small copy, so this many of each kind wait for reuse.
inline constexpr std::size_t max_idle_events = 1024;
/// A stream that nobody waits for asks the driver how far it is once in so many events.
inline constexpr std::size_t events_per_sweep = 64;
/// Where the platform cannot tell of a capture's end, ferry remembers the origins of so many.
inline constexpr std::size_t max_open_captures = 1024;

/// The checker keeps so much freed memory, in so many blocks, to recognise stale views by.
inline constexpr std::size_t quarantine_bytes = GiB;
inline constexpr std::size_t quarantine_blocks = 4096;

/// A trace ends at this size, which is some 300,000 events and still opens in a browser. It is
/// written so much at a time, and a label or a path in it is cut to so many bytes.
inline constexpr std::size_t max_trace_bytes = 64 * MiB;
inline constexpr std::size_t trace_buffer_bytes = 64 * KiB;
inline constexpr std::size_t max_traced_text = KiB;

// The openmp back end.

/// Handing a shorter copy to an idle stream's thread would cost over a twentieth of its time.
inline constexpr std::size_t openmp_inline_bytes = 64 * MiB;
/// A fill is a repeated copy of this much of the pattern, and a copy between two devices passes
/// through the host so much at a time.
inline constexpr std::size_t openmp_buffer_bytes = MiB;

} // namespace ferry::inline FERRY_ABI::detail::threshold
