#include "transfer/copy/staging.hpp"

#include "base/backoff.hpp"
#include "base/page_buffer.hpp"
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

/// The half between the chunk's buffer and the device.
void queue_chunk(const chunk& one, stream_handle s) {
    const typed_pointer memory = one.memory();
    const bool upload = one.task.upload();
    const copy_kind kind = memory.where == space::managed ? copy_kind::automatic
                           : upload                       ? copy_kind::host_to_device
                                                          : copy_kind::device_to_host;
    queue_direct(kind, upload ? memory : one.buffer, upload ? one.buffer : memory,
                 one.memory_rows(), s);
}

/// Chunks take turns in the slots of a ring. Only the leader talks to the driver, whose lock would
/// otherwise cost more than the copying. Everyone copies parts of chunks on the host.
class pipeline {
    using chunk_counts = std::array<std::atomic<std::size_t>, max_chunks_at_once>;

public:
    pipeline(staging_list tasks, const staging_plan& plan, unsigned threads,
             typed_pointer ring_start, stream_handle s)
        : side_(tasks.front().host->is), plan_(plan), chunks_(tasks, plan_.chunk_bytes),
          slots_(std::min(
              {threshold::ring_bytes / plan_.chunk_bytes, plan_.chunks_at_once, chunks_.size()})),
          ring_start_(ring_start), stream_(s), threads_(threads) {}

    /// False if helpers did next to nothing.
    bool run() {
        const std::size_t total = chunks_.size();
        const auto open_parts = [&] {
            return (side_.is_source ? std::min(crossed_ + slots_, total) : crossed_) * plan_.parts;
        };
        while (chunks_to_queue() != 0 && in_flight_ < 2) advance(); // the bus works while they wake
        shared_work host(threads_, total * plan_.parts, open_parts(),
                         std::bind_front(&pipeline::copy_part, this));
        for (backoff idle; (crossed_ < total || copied_ < total) && !host.has_failed();) {
            host.open_below(open_parts());
            const bool moved = advance();
            if (!moved && in_flight_ < 2) host.ask_for_help(); // the bus is about to starve
            moved || (host.parts_in_progress() < threshold::enough_helpers && host.do_one())
                ? idle.reset()
                : idle.wait();
        }
        host.finish();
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
        return chunks_.at(number, ring_start_ + number % slots_ * plan_.chunk_bytes);
    }

    /// While the bus has work, ready chunks gather into one transfer, which has less overhead.
    [[nodiscard]] std::size_t chunks_to_queue() const noexcept {
        const std::size_t ready =
            (side_.is_source ? copied_ : std::min(copied_ + slots_, chunks_.size())) - queued_;
        if (ready == 0) return 0;
        const std::size_t max = std::min({plan_.chunks_per_transfer, slots_ - queued_ % slots_,
                                          chunks_.contiguous_from(queued_)});
        return ready >= max || in_flight_ < 2 ? std::min(ready, max) : 0;
    }

    void queue(std::size_t n) {
        chunk joined = chunk_at(queued_);
        for (std::size_t i = 1; i < n; ++i)
            joined.box.rows.width += chunks_.at(queued_ + i).box.rows.width;
        transfer& next = transfers_[queued_ % slots_];
        queue_chunk(joined, stream_);
        next.event.emplace(stream_);
        next.end = queued_ += n;
        ++in_flight_;
    }

    void copy_part(std::size_t mine, std::size_t at_work) {
        const bool caches = at_work >= plan_.threads_to_cache;
        const chunk whole = chunk_at(mine / plan_.parts);
        const tiling parts(whole.host_rows(), plan_.part_bytes, side_.unit);
        for (std::size_t i = mine % plan_.parts; i < parts.size(); i += plan_.parts) {
            const auto cached = whole.exchange(parts[i], !caches);
            if (plan_.demote && at_work >= threshold::demoting_threads) demote(cached);
        }
        ++parts_done_[mine / plan_.parts % slots_];
    }

    const host_side::traits& side_;
    const staging_plan plan_;
    const chunk_list chunks_;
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

bool stage(staging_list tasks, submission& work, bool only_way) {
    work.drain();
    const scratch_ptr ring = work.pinned_scratch(threshold::ring_bytes);
    if (!ring && !only_way) return false;
    std::optional<page_buffer> pageable_ring;
    const typed_pointer slots =
        ring ? ring->base : typed_pointer{pageable_ring.emplace(threshold::ring_bytes).data()};
    const host_side::traits& side = tasks.front().host->is;
    const shape rows = joint_rows(tasks);
    const bool in_a_row = !ctx().copy_threads->follows_pause();
    const unsigned threads =
        threads_for(threads_wanted(rows, side) / (in_a_row ? 1 : threshold::waking_cost));
    const staging_plan plan = plan_staging(rows, side, threads, in_a_row);
    work.run_to_end([&](stream_handle s) {
        if (!pipeline(tasks, plan, threads, slots, s).run() && threads > 1 && rows.flat())
            ctx().copy_threads->note_unhelped(rows.width);
    });
    return true;
}

bool pack(const staging_task& task, submission& work) {
    if (task.upload()) work.wait_for_host_functions();
    if (task.upload() && task.rows.flat() && task.rows.width <= threshold::inline_upload_bytes &&
        !driver().reaches_pageable) {
        const page_buffer pageable(task.rows.width);
        const chunk all{task, {0, 0, task.rows}, {pageable.data()}};
        all.exchange();
        queue_chunk(all, work.queueing());
        return true;
    }
    const scratch_ptr buffer = work.pinned_scratch(task.rows.bytes());
    if (!buffer) return false;
    const chunk all{task, {0, 0, task.rows}, buffer->base};
    if (task.upload()) all.exchange();
    work.queue_through(buffer.get(), [&](stream_handle s) { queue_chunk(all, s); });
    if (task.upload()) return true;
    work.drain();
    all.exchange();
    return true;
}

} // namespace ferry::inline FERRY_ABI::detail
