#pragma once

#include "memory/uses.hpp"

#include <optional>
#include <string>

namespace ferry::detail {

class stream_cache;

/// Gives back memory that is not ferry's own: a user allocator's, or pages that `pin` locked.
class lender : public operations {
public:
    /// Whether giving back is ordered on the block's home stream, so that the host need not wait.
    [[nodiscard]] virtual bool stream_ordered() const noexcept { return false; }
    virtual void take_back(const block& memory) = 0;
    virtual bool resize_in_place(const block& /*memory*/, std::size_t /*bytes*/) { return false; }
};

/// Where a block's memory came from, and so how it goes back.
enum class supplier : std::uint8_t {
    none,        ///< It has no memory: it holds an empty span's stream or label.
    heap,        ///< Small plain host memory.
    pages,       ///< Large plain host memory, on huge pages.
    locked,      ///< Large pinned memory: huge pages that the driver then locked.
    driver,      ///< The driver's ordinary allocation.
    driver_pool, ///< The driver's stream-ordered pool.
    lender,
};

/// One allocation, and all that ferry knows of it. It outlives its owner while it is cached.
struct block {
    // Fixed for as long as the memory is held.
    place base;
    std::atomic<std::size_t> reserved = 0; ///< Bytes from `base` on. Only a lender's can change.
    supplier from = supplier::none;
    bool recycled = false; ///< Whether it goes to a cache when released.
    std::uint64_t serial = 0;
    std::unique_ptr<detail::lender> lender;

    // Set for each owner.
    std::byte* data = nullptr; ///< `base`, or past it for a highly aligned type.
    std::size_t bytes = 0;
    std::shared_ptr<stream_cache> home; ///< The stream that it was made on, if any.
    call_site made_at;
    bool began_uninitialised = false;
    bool seen_by_others = false; ///< Another library queues work on it that ferry cannot see.
    use_list uses;

    /// Odd while it has an owner. With `serial` it tells one owner from the next.
    std::atomic<std::uint64_t> generation = 0;
    /// Graphs that keep it from being released, and the capture that last gave it one; or 0.
    std::atomic<int> graphs = 0;
    std::atomic<std::uint64_t> last_capture = 0;
    bool made_in_capture = false;

    /// Written under the index's lock, which `report` holds.
    std::string label;
    /// The call that took its memory away, if that was not a destructor.
    const char* ended_by = nullptr;
    call_site ended_at;

    block* next = nullptr; ///< On a shelf.

    [[nodiscard]] space where() const noexcept { return base.where; }
    [[nodiscard]] int device() const noexcept { return base.device; }
    [[nodiscard]] bool live() const noexcept {
        return generation.load(std::memory_order_acquire) % 2 == 1;
    }
    [[nodiscard]] bool shared_with_graph() const noexcept { return last_capture != 0; }
    /// A pool and a stream's cache count their blocks together, and a lender's are not ferry's.
    [[nodiscard]] bool counted_alone() const noexcept {
        return from != supplier::driver_pool && from != supplier::lender;
    }
    // `report` reads these three while other threads make spans.
    struct description {
        std::byte* data;
        std::size_t bytes;
        call_site made_at;
    };
    void describe(const description& now) noexcept {
        std::atomic_ref(data).store(now.data, std::memory_order_release);
        std::atomic_ref(bytes).store(now.bytes, std::memory_order_release);
        std::atomic_ref(made_at.file).store(now.made_at.file, std::memory_order_release);
        std::atomic_ref(made_at.line).store(now.made_at.line, std::memory_order_release);
    }
    /// Empty unless it had one and the same owner throughout.
    [[nodiscard]] std::optional<description> glimpse() noexcept {
        const std::uint64_t before = generation;
        const description seen{std::atomic_ref(data),
                               std::atomic_ref(bytes),
                               {{}, std::atomic_ref(made_at.file), std::atomic_ref(made_at.line)}};
        return before % 2 == 1 && generation == before ? std::optional(seen) : std::nullopt;
    }

    void next_generation() noexcept {
        generation.store(generation.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    }
};

/// Destroying one returns its memory to the supplier at once, so its uses must be over or ordered.
struct surrender {
    void operator()(block* memory) const noexcept;
};
using block_ptr = std::unique_ptr<block, surrender>;

} // namespace ferry::detail
