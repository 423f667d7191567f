#include "transfer/staging.hpp"

#include "memory/blocks.hpp"
#include "memory/pages.hpp"
#include "runtime/crew.hpp"
#include "transfer/direct.hpp"
#include "transfer/layout.hpp"
#include "transfer/ring.hpp"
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
        return work.src.pageable() ? into_dense(box.rows) : from_dense(box.rows);
    }

    /// Gives the part of the buffer that it touched.
    std::span<const std::byte> copy_on_host(const tiling::tile& part) const noexcept {
        const bool upload = work.src.pageable();
        std::byte* const dst = upload ? buffer.address : work.dst.at.address + box.dst_offset;
        std::byte* const src = upload ? work.src.at.address + box.src_offset : buffer.address;
        copy_rows(dst + part.dst_offset, src + part.src_offset, part.rows);
        return {buffer.address + (upload ? part.dst_offset : part.src_offset), part.rows.bytes()};
    }

    /// The half between the buffer and the device.
    void queue(stream_handle s) const {
        if (work.src.pageable()) {
            queue_part(work.kind, work.dst.at + box.dst_offset, buffer, from_dense(box.rows), s);
        } else {
            queue_part(work.kind, buffer, work.src.at + box.src_offset, into_dense(box.rows), s);
        }
    }
};

/// Chunks are packed in the host side's order, so that the host reads and writes long runs and any
/// transposing is left to the device.
shape in_host_order(const job& work) {
    return work.src.pageable() ? reversed(simplified(reversed(work.rows))) : work.rows;
}

/// Chunks take turns in the slots of a ring. Only the leader talks to the driver, whose lock would
/// otherwise cost more than the copying. Everyone copies parts of chunks on the host.
class pipeline {
public:
    pipeline(const job& work, const shape& rows, unsigned threads, place ring_start,
             stream_handle s)
        : work_(work), cut_(staging_plan(rows, threads, work.src.pageable())),
          chunks_(rows, cut_.chunk_bytes),
          slots_(std::min({ring::bytes / cut_.chunk_bytes, max_slots, chunks_.size()})),
          ring_start_(ring_start), stream_(s) {}

    void lead() {
        const auto dismiss = gsl::finally([this] { over_ = true; });
        const bool upload = work_.src.pageable();
        const std::size_t total = chunks_.size();
        std::array<std::unique_ptr<native_event>, max_slots> events;
        // How many chunks have been queued, have crossed the bus, and are finished on the host.
        for (std::size_t queued = 0, crossed = 0, copied = 0; crossed < total || copied < total;) {
            const std::size_t open = upload ? std::min(crossed + slots_, total) : crossed;
            if (open != open_) open_ = open;
            if (parts_done_[copied % slots_] >= (copied / slots_ + 1) * cut_.parts) {
                ++copied;
            } else if (queued < (upload ? copied : std::min(copied + slots_, total))) {
                std::unique_ptr<native_event>& event = events[queued % slots_];
                if (!event) event = std::make_unique<native_event>(stream_.device);
                chunk_at(queued++).queue(stream_);
                event->record(stream_);
            } else if (crossed < queued && events[crossed % slots_]->done()) {
                ++crossed;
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
    static constexpr std::size_t max_slots = 16;
    /// With so many helpers, the leader does more good by answering the bus at once.
    static constexpr unsigned enough_helpers = 6;

    [[nodiscard]] chunk chunk_at(std::size_t number) const {
        return {work_, chunks_[number], ring_start_ + number % slots_ * cut_.chunk_bytes};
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

    alignas(cache_line_bytes) std::atomic<std::size_t> open_ =
        0; ///< The host may work on the chunks below.
    std::atomic<std::size_t> next_part_ = 0;
    std::atomic<bool> over_ = false;
    alignas(cache_line_bytes) std::array<std::atomic<std::size_t>, max_slots> parts_done_{};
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
    if (work.dst.pageable() && reach(rows) == rows.bytes() && rows.bytes() >= 2 * huge_page_bytes) {
        fault_in(work.dst.at.address, rows.bytes());
    }
    pipeline belt(work, rows, threads, memory.start(), order.line().handle());
    order.queueing_to_completion(
        [&] { with_helpers(threads, [&] { belt.help(); }, [&] { belt.lead(); }); });
    return true;
}

bool copy_packed(const job& work, submission& order) {
    const stream_handle s = order.line().handle();
    const owned_block buffer = order.take_scratch(work.rows.bytes(), work.src.pageable());
    if (!buffer) return false;
    const chunk all{work, {0, 0, in_host_order(work)}, buffer->base};
    if (work.src.pageable()) {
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
