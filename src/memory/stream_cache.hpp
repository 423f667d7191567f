#pragma once

#include "memory/shelf.hpp"
#include "runtime/spin_lock.hpp"

#include <chrono>

namespace ferry::detail {

/// A stream as memory sees it: its timeline, and the device blocks that were freed on it.
///
/// Those are reused in the stream's own order, so a hit needs no event and no driver call. The
/// caches of a device share one budget, of which each holds some as credit.
class stream_cache : public std::enable_shared_from_this<stream_cache> {
public:
    [[nodiscard]] static std::shared_ptr<stream_cache> make(std::shared_ptr<timeline> line);
    explicit stream_cache(std::shared_ptr<timeline> line);

    [[nodiscard]] timeline& line() const noexcept { return *line_; }
    /// False on a device that has no pool, where the shared cache stands in.
    [[nodiscard]] bool usable() const noexcept { return usable_; }

    /// At least `room` bytes, of which `bytes` count as in use. Null if memory has run out.
    [[nodiscard]] block_ptr take(std::size_t room, std::size_t bytes);
    /// Never waits.
    void give(block_ptr memory) noexcept;

    /// Stops counting a block that will not come back.
    void disown(const block& memory) noexcept;

    /// Empties the cache for good, and closes the timeline.
    void close() noexcept;

    /// Returns the blocks in all of a device's caches to its pool, and waits until it has them.
    static void flush_all(int device);
    [[nodiscard]] static std::size_t in_use_on(int device);

private:
    class budget;
    using clock = std::chrono::steady_clock;

    bool shelve(block_ptr& memory, bool busy);
    /// Hands back at least `bytes` of credit, or all of it.
    void shed(std::size_t bytes) noexcept;

    const std::shared_ptr<timeline> line_;
    budget& budget_;
    const bool usable_;

    spin_lock lock_;
    shelf shelf_;
    std::size_t in_use_ = 0;
    std::size_t credit_ = 0;
    std::uint64_t takes_ = 0;
    bool used_pool_ = false;
    bool closed_ = false;

    // What the budget last saw, to tell an idle cache.
    std::uint64_t takes_seen_ = 0;
    clock::time_point seen_at_ = clock::now();
};

} // namespace ferry::detail
