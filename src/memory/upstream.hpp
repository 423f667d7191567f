#pragma once

// Takes memory from the system or the driver and, through block_ptr, gives it back. It also keeps
// the index and the counters in step. Nothing here caches.

#include "memory/block.hpp"

#include <ferry/system.hpp>

#include <functional>

namespace ferry::inline FERRY_ABI::detail {

/// The bytes of each space. A stream's cache counts what is in use from it by itself.
class memory_counters {
public:
    // Sizes wrap, so adding the negation subtracts.
    void add_in_use(space where, std::size_t bytes) noexcept { of(where).in_use += bytes; }
    void add_reserved(space where, std::size_t bytes) noexcept;
    [[nodiscard]] memory_stats read(space where) noexcept {
        return {of(where).in_use, of(where).reserved, of(where).peak};
    }

    /// Counts device memory against `memory_limit`, and then allocates it. False, with nothing
    /// counted, if it is past the limit or memory runs out.
    [[nodiscard]] bool charge(int device, std::size_t bytes, const std::function<void()>& allocate);
    void refund(int device, std::size_t bytes) noexcept { of(device).charged -= bytes; }
    [[nodiscard]] std::size_t charged(int device) noexcept { return of(device).charged; }

    /// Asks the driver what its pool holds, and counts that as reserved.
    void refresh_pool(int device);

private:
    struct space_counters {
        std::atomic<std::size_t> in_use, reserved, peak;
    };
    struct device_counters {
        std::atomic<std::size_t> charged, pool_reserved;
    };
    space_counters& of(space where) noexcept { return spaces_[static_cast<std::size_t>(where)]; }
    device_counters& of(int device) noexcept { return devices_[static_cast<std::size_t>(device)]; }

    std::array<space_counters, 4> spaces_{};
    std::array<device_counters, max_devices> devices_{};
};

/// A block with no memory.
block_ptr make_block(space where, int device);

/// The size of the block that `upstream_allocate` gives for a request.
std::size_t upstream_size(space where, std::size_t bytes);

/// Memory that is usable at once, anywhere. Null if there is not enough.
block_ptr upstream_allocate(space where, int device, std::size_t bytes, bool is_scratch = false);

/// Memory from the driver's pool, usable in the stream's order. Null if there is not enough.
block_ptr upstream_allocate_async(stream_state& stream, std::size_t bytes);
/// Frees such a block in the stream's order, when no other stream uses it. Gives an event
/// after the free; or null, with nothing done, if the stream is capturing.
event_ptr upstream_free_async(block& memory, stream_state& stream);

/// Starts to track memory that is not ferry's own. It has no external owner yet.
block_ptr track_external(typed_pointer start, std::size_t bytes);

} // namespace ferry::inline FERRY_ABI::detail
