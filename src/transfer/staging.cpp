#include "transfer/staging.hpp"

#include "memory/blocks.hpp"
#include "memory/pages.hpp"
#include "memory/ring.hpp"
#include "runtime/crew.hpp"
#include "transfer/direct.hpp"
#include "transfer/layout.hpp"
#include "transfer/route.hpp"

#include <gsl/util>

#include <thread>

namespace ferry::detail {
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
    const job& work;
    tiling::tile box;
    place buffer;

    /// The half between the buffer and pageable memory.
    [[nodiscard]] shape host_rows() const noexcept {
        return work.upload() ? into_dense(box.rows) : from_dense(box.rows);
    }

    /// Gives the part of the buffer that it touched.
    std::span<const std::byte> copy_on_host(const tiling::tile& part) const noexcept {
        const bool upload = work.upload();
        std::byte* const dst = upload ? buffer.address : work.dst.at.address + box.dst_offset;
        std::byte* const src = upload ? work.src.at.address + box.src_offset : buffer.address;
        copy_rows(dst + part.dst_offset, src + part.src_offset, part.rows);
        return {buffer.address + (upload ? part.dst_offset : part.src_offset), part.rows.bytes()};
    }

    /// The half between the buffer and the device.
    void queue(stream_handle s) const {
        if (work.upload()) {
            queue_part(work.kind, work.dst.at + box.dst_offset, buffer, from_dense(box.rows), s);
        } else {
            queue_part(work.kind, buffer, work.src.at + box.src_offset, into_dense(box.rows), s);
        }
    }
};

/// Chunks are packed in the host side's order, so that the host reads and writes long runs and any
/// transposing is left to the device.
shape in_host_order(const job& work) {
    return work.upload() ? reversed(simplified(reversed(work.rows))) : work.rows;
}

/// Chunks take turns in the slots of a ring. Only the leader talks to the driver, whose lock would
/// otherwise cost more than the copying. Everyone copies parts of chunks on the host.
class pipeline {
    using chunk_counts = std::array<std::atomic<std::size_t>, most_chunks_at_once>;

public:
    pipeline(const job& work, const shape& rows, unsigned threads, place ring_start,
             stream_handle s)
        : work_(work), cut_(staging_plan(rows, threads, work.upload())),
          chunks_(rows, cut_.chunk_bytes),
          slots_(std::min({ring::bytes / cut_.chunk_bytes, cut_.chunks_at_once, chunks_.size()})),
          ring_start_(ring_start), stream_(s) {}

    void lead() {
        const auto dismiss = gsl::finally([this] { over_ = true; });
        const std::size_t total = chunks_.size();
        while (crossed_ < total || copied_ < total) {
            const std::size_t open = work_.upload() ? std::min(crossed_ + slots_, total) : crossed_;
            if (open != open_) open_ = open;
            if (parts_done_[copied_ % slots_] >= (copied_ / slots_ + 1) * cut_.parts) {
                ++copied_;
            } else if (const std::size_t n = chunks_to_queue(); n != 0) {
                queue(n);
            } else if (crossed_ < queued_ && transfers_[crossed_ % slots_].event->done()) {
                crossed_ = transfers_[crossed_ % slots_].end;
                --in_flight_;
            } else if (helpers_ >= enough_helpers || !copy_one_part()) {
                std::this_thread::yield();
            }
        }
    }

    void help() {
        ++helpers_;
        while (!over_ && next_part_ < chunks_.size() * cut_.parts) {
            if (!copy_one_part()) std::this_thread::yield();
        }
    }

private:
    /// With so many helpers, the leader does more good by answering the bus at once.
    static constexpr unsigned enough_helpers = 6;

    [[nodiscard]] chunk chunk_at(std::size_t number) const {
        return {work_, chunks_[number], ring_start_ + number % slots_ * cut_.chunk_bytes};
    }

    /// While the bus has work, ready chunks gather into one transfer, which has less overhead.
    [[nodiscard]] std::size_t chunks_to_queue() const noexcept {
        const std::size_t ready =
            (work_.upload() ? copied_ : std::min(copied_ + slots_, chunks_.size())) - queued_;
        const std::size_t most = std::min(cut_.chunks_per_transfer, slots_ - queued_ % slots_);
        return ready >= most || in_flight_ < 2 ? std::min(ready, most) : 0;
    }

    void queue(std::size_t n) {
        chunk joined = chunk_at(queued_);
        for (std::size_t i = 1; i < n; ++i)
            joined.box.rows.width += chunks_[queued_ + i].rows.width;
        transfer& next = transfers_[queued_ % slots_];
        if (!next.event) next.event = std::make_unique<native_event>(stream_.device);
        joined.queue(stream_);
        next.event->record(stream_);
        next.end = queued_ += n;
        ++in_flight_;
    }

    /// False if no chunk is open to the host.
    bool copy_one_part() {
        std::size_t mine = next_part_;
        do {
            if (mine / cut_.parts >= open_) return false;
        } while (!next_part_.compare_exchange_weak(mine, mine + 1));

        const chunk whole = chunk_at(mine / cut_.parts);
        const tiling parts(whole.host_rows(), cut_.part_bytes);
        for (std::size_t i = mine % cut_.parts; i < parts.size(); i += cut_.parts) {
            const auto touched = whole.copy_on_host(parts[i]);
            if (cut_.demote) demote(touched);
        }
        ++parts_done_[mine / cut_.parts % slots_];
        return true;
    }

    const job& work_;
    const staging_cut cut_;
    const tiling chunks_;
    const std::size_t slots_;
    const place ring_start_;
    const stream_handle stream_;

    // The leader's own. Chunks are queued, cross the bus, and are copied on the host, each in
    // order.
    struct transfer {
        std::unique_ptr<native_event> event;
        std::size_t end = 0;
    };
    /// By first slot.
    alignas(cache_line_bytes) std::array<transfer, most_chunks_at_once> transfers_;
    std::size_t queued_ = 0;
    std::size_t crossed_ = 0;
    std::size_t copied_ = 0;
    std::size_t in_flight_ = 0;

    /// The host may work on the chunks below this one.
    alignas(cache_line_bytes) std::atomic<std::size_t> open_ = 0;
    std::atomic<std::size_t> next_part_ = 0;
    std::atomic<bool> over_ = false;
    alignas(cache_line_bytes) chunk_counts parts_done_{};
    std::atomic<unsigned> helpers_ = 0;
};

} // namespace

bool copy_staged(const job& work, submission& order) {
    order.drain();
    // The driver cannot stand in for a range that is partly locked.
    const ring memory(order.line().device(), work.dst.partly_locked || work.src.partly_locked);
    if (!memory) return false;
    const shape rows = in_host_order(work);
    const unsigned threads = threads_for(threads_wanted(rows));
    // The threads share each chunk, and on a fresh huge page each would clear a copy of it.
    if (!work.upload() && reach(rows) == rows.bytes() && rows.bytes() >= 2 * huge_page_bytes) {
        fault_in(work.dst.at.address, rows.bytes());
    }
    pipeline belt(work, rows, threads, memory.start(), order.line().handle());
    order.queueing_to_completion(
        [&] { with_helpers(threads, [&] { belt.help(); }, [&] { belt.lead(); }); });
    return true;
}

bool copy_packed(const job& work, submission& order) {
    const stream_handle s = order.line().handle();
    const owned_block buffer = order.take_scratch(work.rows.bytes());
    if (!buffer) return false;
    const chunk all{work, {0, 0, in_host_order(work)}, buffer->base};
    if (work.upload()) {
        order.await_host_functions();
        all.copy_on_host({0, 0, all.host_rows()});
        order.queueing_through(*buffer, [&] { all.queue(s); });
    } else {
        order.queueing_to_completion([&] {
            all.queue(s);
            order.drain();
        });
        all.copy_on_host({0, 0, all.host_rows()});
    }
    return true;
}

} // namespace ferry::detail
