#include "transfer/staging.hpp"

#include "memory/blocks.hpp"
#include "runtime/crew.hpp"
#include "runtime/driver.hpp"
#include "transfer/direct.hpp"
#include "transfer/lanes.hpp"
#include "transfer/layout.hpp"
#include "transfer/on_host.hpp"
#include "transfer/route.hpp"

#include <cstdlib>

namespace ferry::detail {
namespace {

/// Chunks are packed in the host side's order, so that the host reads and writes long runs and any
/// transposing is left to the device.
shape in_host_order(const job& work) {
    return work.src.pageable() ? reversed(simplified(reversed(work.rows))) : work.rows;
}

/// One thread's share of a staged copy: it takes tiles until none are left.
class conveyor {
public:
    conveyor(const job& work, const tiling& tiles, dealer& numbers, const lane& chunks,
             stream_handle s)
        : work_(work), tiles_(tiles), numbers_(numbers), chunks_(chunks), stream_(s),
          crossed_{native_event(s.device), native_event(s.device)} {}

    void upload() {
        std::size_t sent = 0;
        for (; const auto number = numbers_.next(); ++sent) {
            const tiling::tile t = tiles_[*number];
            const place chunk = chunks_.chunk(sent % 2);
            if (sent >= 2) crossed_[sent % 2].synchronize();
            copy_part(chunk.address, work_.src.at.address + t.src_offset, into_dense(t.rows), std::getenv("K_UPNT") ? GiB : 0); // TUNING
            queue_part(work_.kind, work_.dst.at + t.dst_offset, chunk, from_dense(t.rows), stream_);
            crossed_[sent % 2].record(stream_);
        }
        if (sent != 0) crossed_[(sent - 1) % 2].synchronize();
    }

    void download() {
        std::optional<tiling::tile> arriving = fetch(0);
        for (std::size_t slot = 0; arriving; slot = 1 - slot) {
            const tiling::tile t = *std::exchange(arriving, fetch(1 - slot));
            crossed_[slot].synchronize();
            copy_part(work_.dst.at.address + t.dst_offset, chunks_.chunk(slot).address,
                      from_dense(t.rows), work_.rows.bytes());
        }
    }

private:
    std::optional<tiling::tile> fetch(std::size_t slot) {
        const auto number = numbers_.next();
        if (!number) return std::nullopt;
        const tiling::tile t = tiles_[*number];
        queue_part(work_.kind, chunks_.chunk(slot), work_.src.at + t.src_offset, into_dense(t.rows),
                   stream_);
        crossed_[slot].record(stream_);
        return t;
    }

    const job& work_;
    const tiling& tiles_;
    dealer& numbers_;
    const lane& chunks_;
    stream_handle stream_;
    std::array<native_event, 2> crossed_;
};

} // namespace

bool copy_staged(const job& work, submission& order) {
    order.drain();
    const stream_handle s = order.line().handle();
    const shape rows = in_host_order(work);
    const unsigned threads = threads_for(threads_wanted(rows));
    const tiling tiles(rows, chunk_bytes(rows, threads));
    dealer numbers(tiles.size());
    std::atomic<bool> carried = false;

    with_helpers(threads, [&] {
        const lane chunks(s.device);
        if (!chunks) return;
        carried = true;
        try {
            conveyor belt(work, tiles, numbers, chunks, s);
            work.src.pageable() ? belt.upload() : belt.download();
        } catch (...) {
            (void)driver().streams->synchronize_stream(s); // the chunks may be on the bus
            throw;
        }
    });
    return carried;
}

bool upload_packed(const job& work, submission& order) {
    timeline& line = order.line();
    const shape rows = in_host_order(work);
    const owned_block parcel = try_allocate_scratch(space::pinned, line.device(), rows.bytes());
    if (!parcel) return false;
    order.await_host_functions();
    copy_rows(parcel->data, work.src.at.address, into_dense(rows));
    order.queueing_through(*parcel, [&] {
        queue_part(work.kind, work.dst.at, parcel->base, from_dense(rows), line.handle());
    });
    return true;
}

} // namespace ferry::detail
