#pragma once

#include "memory/uses.hpp"

#include <string>

namespace ferry::inline FERRY_ABI::detail {

struct block;
class stream_cache;

/// Takes back memory that is not ferry's own: a user allocator's, a tensor, or pages that `pin`
/// locked.
struct external_owner {
    virtual ~external_owner() = default;
    /// Whether it frees in the order of the block's home stream, so that the host need not wait.
    [[nodiscard]] virtual bool stream_ordered() const noexcept { return false; }
    /// Whether the memory stays, and copies of it may be running, while `deallocate` unlocks it.
    [[nodiscard]] virtual bool locks_pages() const noexcept { return false; }
    virtual void deallocate(const block& memory) = 0;
    virtual bool resize_in_place(const block& /*memory*/, std::size_t /*bytes*/) { return false; }
};

/// Where a block's memory came from, and so how it goes back.
enum class origin : std::uint8_t {
    none,             ///< It has no memory: it holds an empty span's stream or label.
    heap,             ///< Small plain host memory.
    huge_pages,       ///< Large plain host memory.
    registered_pages, ///< Large pinned memory: huge pages that the driver then locked.
    driver,           ///< The driver's ordinary allocation.
    pool,             ///< The driver's stream-ordered pool.
    external,
};

/// docs/architecture.md draws the steps between these.
enum class block_state : std::uint8_t {
    cached,  ///< It has no owner, and the next may have it. A new block starts here.
    live,    ///< It has an owner.
    pending, ///< Its owner is gone, but queued work or a graph may still use it.
    freed,   ///< Its memory has gone back. Only the record is left, for those who hold it.
};

/// One allocation, and all that ferry knows of it. It outlives its owner while it is cached.
struct block {
    // Fixed for as long as the memory is held.
    typed_pointer base;
    std::atomic<std::size_t> reserved = 0; ///< Bytes from `base` on. Only external ones change.
    origin from = origin::none;
    bool cacheable = false;
    bool is_scratch = false;

    // Set for each owner.
    bool stream_ordered = false; ///< It is counted by its home's cache, and goes back there.
    bool began_uninitialised = false;
    bool exported = false; ///< Another library queues work on it that ferry cannot see.
    std::atomic<block_state> state = block_state::cached;
    std::atomic<std::uint64_t> generation = 0; ///< Counts its owners.
    std::byte* data = nullptr;                 ///< `base`, or past it for a highly aligned type.
    std::size_t bytes = 0;
    call_site made_at;
    const char* ended_by = nullptr; ///< The call that took its memory away, if not a destructor.
    std::string label;              ///< Written under the index's lock.
    std::shared_ptr<stream_cache> home; ///< The stream that it was made on, if any.
    std::unique_ptr<external_owner> external;
    block* next = nullptr; ///< In a free list.

    std::uint64_t made_in_capture = 0; ///< Or 0.
    std::atomic<bool> used_by_graph = false;
    use_list uses;
    std::atomic<int> graphs = 0; ///< That keep it pending.
    call_site ended_at;

    /// The record's own count on itself, until it is freed. Whoever looks it up takes another.
    std::shared_ptr<block> self;

    [[nodiscard]] space where() const noexcept { return base.where; }
    [[nodiscard]] int device() const noexcept { return base.device; }
    [[nodiscard]] bool is(block_state wanted) const noexcept {
        return state.load(std::memory_order_acquire) == wanted;
    }

    void step(block_state from_state, block_state to) noexcept {
        Expects(is(from_state));
        state.store(to, std::memory_order_release);
    }

    /// `report` reads these while other threads make spans.
    void describe(std::byte* start, std::size_t size, call_site site) noexcept {
        std::atomic_ref(data).store(start, std::memory_order_release);
        std::atomic_ref(bytes).store(size, std::memory_order_release);
        std::atomic_ref(made_at.file).store(site.file, std::memory_order_release);
        std::atomic_ref(made_at.line).store(site.line, std::memory_order_release);
    }
};

/// Keeps a block's record alive, whatever becomes of its memory.
using block_ref = std::shared_ptr<block>;

/// Returns the memory to where it came from. Unless the block is cached for any stream, that waits
/// for the device, so dropping a `block_ptr` is always safe.
struct upstream_free {
    void operator()(block* memory) const noexcept;
};
/// The memory of a block that has no owner.
using block_ptr = std::unique_ptr<block, upstream_free>;

} // namespace ferry::inline FERRY_ABI::detail
