// The two routes that take pageable memory through pinned memory.

#include "base/backoff.hpp"
#include "memory/pages.hpp"
#include "runtime/copy_pool.hpp"
#include "transfer/copy/copy.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// Moves lines from this core's cache to the shared one, where the bus reaches them twice as fast.
/// A processor without the instruction takes it for a no-op.
void demote([[maybe_unused]] std::span<const std::byte> bytes) noexcept {
#ifdef __x86_64__
    for (std::size_t i = 0; i < bytes.size(); i += cache_line_bytes) {
        asm volatile("cldemote %0" : : "m"(bytes[i]));
    }
#endif
}

/// A box of the copy on its way through a dense pinned buffer.
struct chunk {
    const copy_task& task;
    tiling::tile box;
    typed_pointer buffer;

    /// The half between the buffer and pageable memory.
    [[nodiscard]] shape host_rows() const noexcept {
        return task.upload() ? into_dense(box.rows) : from_dense(box.rows);
    }

    /// Gives the part of the buffer that is now in this core's cache.
    std::span<const std::byte> copy_on_host(const tiling::tile& part, bool is_cold) const noexcept {
        const bool upload = task.upload();
        std::byte* const dst = upload ? buffer.address : task.dst.at.address + box.dst_offset;
        std::byte* const src = upload ? task.src.at.address + box.src_offset : buffer.address;
        if (copy_rows_on_host(dst + part.dst_offset, src + part.src_offset, part.rows, is_cold) &&
            upload)
            return {};
        return {buffer.address + (upload ? part.dst_offset : part.src_offset), part.rows.bytes()};
    }

    /// The half between the buffer and the device.
    void queue(stream_handle s) const {
        if (task.upload()) {
            queue_direct(task.kind, task.dst.at + box.dst_offset, buffer, from_dense(box.rows), s);
        } else {
            queue_direct(task.kind, buffer, task.src.at + box.src_offset, into_dense(box.rows), s);
        }
    }
};

/// Chunks are packed in the host side's order, so that the host reads and writes long runs and any
/// transposing is left to the device.
shape in_host_order(const copy_task& task) {
    return task.upload() ? reversed(simplified(reversed(task.rows))) : task.rows;
}

/// Chunks take turns in the slots of a ring. Only the leader talks to the driver, whose lock would
/// otherwise cost more than the copying. Everyone copies parts of chunks on the host.
class pipeline {
    using chunk_counts = std::array<std::atomic<std::size_t>, max_chunks_at_once>;

public:
    pipeline(const copy_task& task, const shape& rows, unsigned threads, bool in_a_row,
             typed_pointer ring_start, stream_handle s)
        : task_(task), plan_(plan_staging(rows, threads, task.upload(), in_a_row)),
          chunks_(rows, plan_.chunk_bytes),
          slots_(std::min(
              {threshold::ring_bytes / plan_.chunk_bytes, plan_.chunks_at_once, chunks_.size()})),
          ring_start_(ring_start), stream_(s), threads_(threads) {}

    /// False if helpers did next to nothing.
    bool run() {
        const std::size_t total = chunks_.size();
        const auto open_parts = [&] {
            return (task_.upload() ? std::min(crossed_ + slots_, total) : crossed_) * plan_.parts;
        };
        while (chunks_to_queue() != 0 && in_flight_ < 2) advance(); // the bus works while they wake
        shared_work host(threads_, total * plan_.parts, open_parts(),
                         std::bind_front(&pipeline::copy_part, this));
        for (backoff idle; crossed_ < total || copied_ < total;) {
            host.open_below(open_parts());
            const bool moved = advance();
            if (!moved && in_flight_ < 2) host.ask_for_help(); // the bus is about to starve
            moved || (host.parts_in_progress() < threshold::enough_helpers && host.do_one())
                ? idle.reset()
                : idle.wait();
        }
        return host.was_helped();
    }

private:
    /// Takes a chunk to its next stage, if one is ready for it.
    bool advance() {
        const transfer& oldest = transfers_[crossed_ % slots_];
        if (parts_done_[copied_ % slots_] >= (copied_ / slots_ + 1) * plan_.parts) {
            ++copied_;
        } else if (const std::size_t n = chunks_to_queue(); n != 0) {
            queue(n);
        } else if (crossed_ < queued_ && oldest.event && oldest.event->done()) {
            crossed_ = oldest.end;
            --in_flight_;
        } else {
            return false;
        }
        return true;
    }

    [[nodiscard]] chunk chunk_at(std::size_t number) const {
        return {task_, chunks_[number], ring_start_ + number % slots_ * plan_.chunk_bytes};
    }

    /// While the bus has work, ready chunks gather into one transfer, which has less overhead.
    [[nodiscard]] std::size_t chunks_to_queue() const noexcept {
        const std::size_t ready =
            (task_.upload() ? copied_ : std::min(copied_ + slots_, chunks_.size())) - queued_;
        const std::size_t max = std::min(plan_.chunks_per_transfer, slots_ - queued_ % slots_);
        return ready >= max || in_flight_ < 2 ? std::min(ready, max) : 0;
    }

    void queue(std::size_t n) {
        chunk joined = chunk_at(queued_);
        for (std::size_t i = 1; i < n; ++i)
            joined.box.rows.width += chunks_[queued_ + i].rows.width;
        transfer& next = transfers_[queued_ % slots_];
        joined.queue(stream_);
        next.event.emplace(stream_);
        next.end = queued_ += n;
        ++in_flight_;
    }

    void copy_part(std::size_t mine, std::size_t at_work) {
        const bool caches = at_work >= plan_.threads_to_cache;
        const chunk whole = chunk_at(mine / plan_.parts);
        const tiling parts(whole.host_rows(), plan_.part_bytes);
        for (std::size_t i = mine % plan_.parts; i < parts.size(); i += plan_.parts) {
            const auto cached = whole.copy_on_host(parts[i], !caches);
            if (plan_.demote && at_work >= threshold::demoting_threads) demote(cached);
        }
        ++parts_done_[mine / plan_.parts % slots_];
    }

    const copy_task& task_;
    const staging_plan plan_;
    const tiling chunks_;
    const std::size_t slots_;
    const typed_pointer ring_start_;
    const stream_handle stream_;
    const unsigned threads_;

    // The leader's own. Chunks are queued, cross the bus, and are copied on the host, each in
    // order.
    struct transfer {
        std::optional<native_event> event;
        std::size_t end = 0;
    };
    /// By first slot.
    alignas(cache_line_bytes) std::array<transfer, max_chunks_at_once> transfers_;
    std::size_t queued_ = 0;
    std::size_t crossed_ = 0;
    std::size_t copied_ = 0;
    std::size_t in_flight_ = 0;

    alignas(cache_line_bytes) chunk_counts parts_done_{};
};

} // namespace

bool copy_staged(const copy_task& task, submission& work) {
    work.drain();
    const scratch_ptr ring = work.pinned_scratch(threshold::ring_bytes);
    // The driver refuses a range that is partly locked, but not a pageable copy of it.
    if (!ring && !task.dst.partly_locked && !task.src.partly_locked) return false;
    const auto pageable_ring =
        std::make_unique_for_overwrite<std::byte[]>(ring ? 0 : threshold::ring_bytes);
    const shape rows = in_host_order(task);
    const bool in_a_row = !ctx().copy_threads->follows_pause();
    const unsigned threads =
        threads_for(threads_wanted(rows) / (in_a_row ? 1 : threshold::waking_cost));
    // The threads share each chunk, and on a fresh huge page each would clear a copy of it.
    if (!task.upload() && reach(rows) == rows.bytes() && rows.bytes() >= 2 * huge_page_bytes())
        fault_in(task.dst.at.address, rows.bytes());
    const typed_pointer slots = ring ? ring->base : typed_pointer{pageable_ring.get()};
    work.run_to_end([&](stream_handle s) {
        if (!pipeline(task, rows, threads, in_a_row, slots, s).run() && rows.flat())
            ctx().copy_threads->note_unhelped(rows.width);
    });
    return true;
}

bool copy_packed(const copy_task& task, submission& work) {
    if (task.upload()) work.wait_for_host_functions();
    const scratch_ptr buffer = work.pinned_scratch(task.rows.bytes());
    if (!buffer) return false;
    const bool is_long = task.rows.width >= threshold::min_part_bytes;
    const bool is_cold = is_long && ctx().copy_threads->follows_pause();
    const chunk all{task, {0, 0, in_host_order(task)}, buffer->base};
    if (task.upload()) all.copy_on_host({0, 0, all.host_rows()}, false);
    work.queue_through(buffer.get(), [&](stream_handle s) { all.queue(s); });
    if (task.upload()) return true;
    work.drain();
    all.copy_on_host({0, 0, all.host_rows()}, is_cold);
    if (is_long) ctx().copy_threads->note_copy();
    return true;
}

} // namespace ferry::inline FERRY_ABI::detail
