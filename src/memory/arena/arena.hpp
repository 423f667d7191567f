#pragma once

#include "memory/arena/pending.hpp"
#include "memory/arena/segment.hpp"

namespace ferry::inline FERRY_ABI::detail {

/// Segments of one space and device, and the blocks that it has split from them. A derived class
/// says where segments come from, who may get a freed range, and when an idle segment goes back.
class arena : public std::enable_shared_from_this<arena> {
public:
    arena(space where, int device, std::size_t min_segment_bytes)
        : where_(where), device_(device), min_segment_bytes_(min_segment_bytes) {}
    arena(arena&&) = delete;
    virtual ~arena();

    /// Takes a block whose uses are frozen, and reuses it once they are over. Never waits.
    void deallocate(block_ptr memory, stream_id stream);
    /// The same for one that nothing uses. Dropping its `block_ptr` calls this.
    static void put_back(block* unused) noexcept;

    // For `trim`. What these give may still be in use.
    void take_pending(std::vector<block_ptr>& out) { pending_.take_all(out); }
    void take_idle(std::vector<block_ptr>& out);
    /// Takes back blocks whose uses are over, and releases nothing.
    static void merge_unused(block* unused) noexcept;
    static void merge_all(std::vector<block_ptr> unused) noexcept {
        for (block_ptr& memory : unused) merge_unused(memory.release());
    }

    /// The block that holds the offset, or null in a free range.
    [[nodiscard]] block_ref find(const segment& within, std::size_t offset);
    /// Visits with the arena locked.
    void for_each(const segment& within, const std::function<void(block&)>& visit);

protected:
    using lock = std::unique_lock<spin_lock>;
    using clock = std::chrono::steady_clock;

    /// A new segment of at least so many bytes, which is for that tier; or null.
    virtual block_ptr obtain(std::size_t bytes, unsigned tier) = 0;
    /// Gives back idle segments that would otherwise stay. It may run on any thread, in any call.
    virtual void release_excess() = 0;
    /// Whether a pending block's end should be awaited now, since no allocation may come to see it.
    [[nodiscard]] virtual bool is_overfull(std::size_t more_pending) = 0;
    /// Whether this call can give back idle segments at no cost to anyone, through `release`.
    [[nodiscard]] virtual bool may_release() { return false; }
    virtual void release(std::vector<block_ptr>& /*segments*/) {}

    /// From a new segment, which with `exact` is no larger than it must be. Null if memory is out.
    [[nodiscard]] block_ptr allocate_anew(std::size_t bytes, bool exact);
    /// Awaits the uses on another thread, and then takes back the stream's finished blocks.
    void collect_later(std::vector<stream_point> uses, stream_id stream);
    /// Outside the lock, for what `merge` gave.
    static void discard(block* record) noexcept;

    // For the rest the caller holds `lock_`.

    /// Null if no free range is large enough.
    [[nodiscard]] block_ptr split(std::size_t bytes);
    /// Frees a block's range. Gives its record unless that was kept for the next block.
    [[nodiscard]] block* merge(block* memory) noexcept;

    [[nodiscard]] std::size_t idle() const noexcept { return sum(&heap::idle); }
    [[nodiscard]] std::size_t held() const noexcept { return sum(&heap::held); }

    /// Takes out the idle segments that `goes` accepts, until only `kept` bytes are idle.
    template <class Test>
    void evict(std::vector<block_ptr>& out, std::size_t kept, const Test& goes) {
        for (std::size_t i = segments_.size(); i-- != 0 && idle() > kept;) {
            if (segments_[i]->first->is_idle_segment() && goes(*segments_[i])) evict_at(i, out);
        }
    }
    /// Whether it has been idle for long enough to go. The first look starts its clock.
    static bool has_expired(segment& idle, clock::time_point now) noexcept {
        if (!idle.idle_since) idle.idle_since = now;
        return now - *idle.idle_since >= threshold::idle_time;
    }

    const space where_;
    const int device_;
    pending_blocks pending_;

    spin_lock lock_;
    /// The owner of the arena is gone, so nothing is kept for later.
    bool closed_ = false;
    /// Records for the next blocks, which stay in the core's cache.
    std::vector<block*> spare_records_;

private:
    [[nodiscard]] std::size_t sum(std::size_t (heap::*figure)() const noexcept) const noexcept {
        std::size_t total = 0;
        for (const heap& tier : heaps_) total += (tier.*figure)();
        return total;
    }
    void evict_at(std::size_t i, std::vector<block_ptr>& out);

    const std::size_t min_segment_bytes_;
    std::array<heap, tier_count> heaps_{heap(min_bits_of(0)), heap(min_bits_of(1)),
                                        heap(min_bits_of(2)), heap(min_bits_of(3))};
    std::array<std::size_t, tier_count> last_miss_{};
    std::vector<segment*> segments_;
};

} // namespace ferry::inline FERRY_ABI::detail
