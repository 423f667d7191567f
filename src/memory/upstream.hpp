#pragma once

// Takes memory from the system or the driver and, through block_ptr, gives it back. It also keeps
// the index and the counters in step. Nothing here is kept.

#include "memory/block.hpp"

#include <ferry/system.hpp>

#include <functional>

namespace ferry::inline FERRY_ABI::detail {

/// The bytes of each space. A stream's arena may be a little behind with what is in use.
class memory_counters {
public:
    // Sizes wrap, so adding the negation subtracts.
    /// `more_at_peak` is by how much it has been higher since it was last told.
    void add_in_use(space where, int device, std::size_t bytes,
                    std::size_t more_at_peak = 0) noexcept;
    void add_reserved(space where, std::size_t bytes) noexcept;
    [[nodiscard]] memory_stats read(space where) noexcept {
        return {of(where).in_use, of(where).reserved, of(where).peak_reserved,
                of(where).peak_in_use};
    }
    [[nodiscard]] std::size_t in_use_on(int device) noexcept { return of(device).in_use; }
    void reset_peaks(space where) noexcept {
        of(where).peak_in_use = of(where).in_use.load();
        of(where).peak_reserved = of(where).reserved.load();
    }

    /// Counts device memory against `memory_limit`, and then allocates it. False, with nothing
    /// counted, if it is past the limit or memory runs out.
    [[nodiscard]] bool charge(int device, std::size_t bytes, const std::function<void()>& allocate);
    void refund(int device, std::size_t bytes) noexcept { of(device).charged -= bytes; }
    [[nodiscard]] std::size_t charged(int device) noexcept { return of(device).charged; }

    /// Asks the driver what its pool holds, counts that as reserved, and gives it.
    std::size_t refresh_pool(int device);

private:
    struct space_counters {
        std::atomic<std::size_t> in_use, reserved, peak_in_use, peak_reserved;
    };
    struct device_counters {
        std::atomic<std::size_t> in_use, charged, pool_reserved;
    };
    space_counters& of(space where) noexcept { return spaces_[static_cast<std::size_t>(where)]; }
    device_counters& of(int device) noexcept { return devices_[static_cast<std::size_t>(device)]; }

    std::array<space_counters, 4> spaces_{};
    std::array<device_counters, max_devices> devices_{};
};

/// A block with no memory.
block_ptr make_block(space where, int device);

/// Ends a record whose memory has gone back.
void forget_block(block* record) noexcept;

/// Memory that is usable at once, anywhere. Null if there is not enough.
block_ptr upstream_allocate(space where, int device, std::size_t bytes, bool is_scratch = false);

/// A device segment for that tier, from the driver's pool if it has one. It is usable in the
/// stream's order, or with none at once. Null if there is not enough.
block_ptr upstream_allocate_pooled(stream_state* stream, int device, std::size_t bytes,
                                   unsigned tier);
/// Frees such a block in the stream's order, when no other stream uses it. Gives an event
/// after the free; or null, with nothing done, if the stream is capturing.
event_ptr upstream_free_async(block& memory, stream_state& stream);

/// Frees a pending block once its uses are over, on another thread if that or the free may block.
void free_after_uses(block_ptr memory, stream_id queue);

/// Starts to track memory that is not ferry's own. It has no external owner yet.
block_ptr track_external(typed_pointer start, std::size_t bytes);

} // namespace ferry::inline FERRY_ABI::detail
