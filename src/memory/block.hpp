#pragma once

#include "memory/arena/segment.hpp"
#include "memory/uses.hpp"

#include <string>

namespace ferry::inline FERRY_ABI::detail {

struct block;
class stream_arena;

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
    arena,            ///< A range of a segment, which is itself a block of one of those origins.
    external,
};

/// docs/architecture.md draws the steps between these.
enum class block_state : std::uint8_t {
    cached,  ///< It has no owner and no use, so the next may have it. A new block starts here.
    live,    ///< It has an owner.
    pending, ///< Its owner is gone, but queued work or a graph may still use it.
    freed,   ///< Its memory has gone back. Only the record is left, for those who hold it.
};

/// What few blocks have.
struct block_details {
    std::string label;              ///< Written under the index's lock, as `as_segment` is.
    const char* ended_by = nullptr; ///< The call that took its memory away, if not a destructor.
    call_site ended_at;
    std::uint64_t made_in_capture = 0;
    /// It may lie where an earlier temporary of its graph did, and the graph has not yet run.
    std::atomic<bool> awaits_launch = false;
    std::atomic<bool> used_outside_graph = false;
    std::unique_ptr<external_owner> external;
    std::unique_ptr<segment> as_segment; ///< Set if an arena splits it.
};

/// One allocation, and all that ferry knows of it. A program may have millions, so keep it small.
struct block {
    block() = default;
    block(block&&) = delete;
    ~block() { delete details_.load(); }

    // Fixed for as long as the memory is held.
    typed_pointer base;
    std::atomic<std::size_t> reserved = 0; ///< Bytes from `base` on. Only external ones change.
    heap::range* range = nullptr;          ///< If it is from an arena.
    origin from = origin::none;
    bool is_scratch = false;
    bool is_zero = false; ///< Nothing has written it since the system zeroed it.

    // Set for its owner.
    bool stream_ordered = false; ///< It is counted by its home's arena, and goes back there.
    bool began_uninitialised = false;
    bool exported = false; ///< Another library queues work on it that ferry cannot see.
    std::atomic<block_state> state = block_state::cached;
    std::atomic<bool> used_by_graph = false;
    std::atomic<int> graphs = 0; ///< That keep it pending.
    /// The record's own count on itself, until it is freed. Each `block_ref` is another.
    std::atomic<int> references = 1;
    std::byte* data = nullptr; ///< `base`, or past it for a highly aligned type.
    std::size_t bytes = 0;
    call_site made_at;
    std::shared_ptr<stream_arena> home; ///< The stream that it was made on, if any.
    use_list uses;

    [[nodiscard]] space where() const noexcept { return base.where; }
    [[nodiscard]] int device() const noexcept { return base.device; }
    [[nodiscard]] bool is(block_state wanted) const noexcept {
        return state.load(std::memory_order_acquire) == wanted;
    }
    void step(block_state from_state, block_state to) noexcept {
        Expects(is(from_state));
        state.store(to, std::memory_order_release);
    }
    /// Whether the record can serve for another block.
    [[nodiscard]] bool is_reusable() const noexcept {
        return references == 1 && details_ == nullptr && !used_by_graph;
    }

    /// `report` reads these while other threads make spans.
    void describe(std::byte* start, std::size_t size, call_site site) noexcept {
        std::atomic_ref(data).store(start, std::memory_order_release);
        std::atomic_ref(bytes).store(size, std::memory_order_release);
        std::atomic_ref(made_at.file).store(site.file, std::memory_order_release);
        std::atomic_ref(made_at.line).store(site.line, std::memory_order_release);
    }

    /// Makes them on first use, which only the block's owner may be.
    block_details& details() {
        if (details_ == nullptr) details_ = new block_details;
        return *details_;
    }
    // clang-format off
    [[nodiscard]] std::string_view label() const noexcept { return details_ != nullptr ? known().label : std::string_view(); }
    [[nodiscard]] const char* ended_by() const noexcept { return details_ != nullptr ? known().ended_by : nullptr; }
    [[nodiscard]] call_site ended_at() const noexcept { return known().ended_at; }
    [[nodiscard]] std::uint64_t made_in_capture() const noexcept { return details_ != nullptr ? known().made_in_capture : 0; }
    [[nodiscard]] external_owner* external() const noexcept { return details_ != nullptr ? known().external.get() : nullptr; }
    [[nodiscard]] segment* as_segment() const noexcept { return details_ != nullptr ? known().as_segment.get() : nullptr; }
    // clang-format on

private:
    [[nodiscard]] const block_details& known() const noexcept { return *details_; }
    std::atomic<block_details*> details_ = nullptr;
};

/// Keeps a block's record alive and as it is, whatever becomes of its memory.
class block_ref {
public:
    block_ref(std::nullptr_t = nullptr) noexcept {}
    explicit block_ref(block* memory) noexcept : memory_(memory) {
        if (memory_ != nullptr) ++memory_->references;
    }
    block_ref(const block_ref& other) noexcept : block_ref(other.memory_) {}
    block_ref(block_ref&& other) noexcept : memory_(std::exchange(other.memory_, nullptr)) {}
    block_ref& operator=(block_ref other) noexcept {
        std::swap(memory_, other.memory_);
        return *this;
    }
    ~block_ref() {
        if (memory_ != nullptr) release(memory_);
    }

    static void release(block* memory) noexcept {
        if (--memory->references == 0) delete memory;
    }

    [[nodiscard]] block* get() const noexcept { return memory_; }
    block* operator->() const noexcept { return memory_; }
    explicit operator bool() const noexcept { return memory_ != nullptr; }

private:
    block* memory_ = nullptr;
};

/// Returns the memory to where it came from. Unless the block is cached for any stream, that waits
/// for the device, so dropping a `block_ptr` is always safe.
struct upstream_free {
    void operator()(block* memory) const noexcept;
};
/// The memory of a block that has no owner.
using block_ptr = std::unique_ptr<block, upstream_free>;

} // namespace ferry::inline FERRY_ABI::detail
