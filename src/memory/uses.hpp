#pragma once

#include "runtime/timeline.hpp"

#include <algorithm>
#include <vector>

namespace ferry::detail {

/// Which declarations count, beside the work that ferry queued.
enum class use_scope : std::uint8_t {
    since_last_wait, ///< Rules 3 and 6.
    for_life,        ///< Rule 5.
};

/// One stream's work on some memory.
struct stream_use {
    std::shared_ptr<timeline> line;
    ticket queued = 0;
    bool open = false;     ///< Declared since the owner last waited.
    bool declared = false; ///< Ever.

    [[nodiscard]] ticket until(use_scope which) const;
    [[nodiscard]] bool busy() const noexcept { return open || !line->known_done(queued); }
    /// Whether it can be forgotten. It may ask the driver.
    [[nodiscard]] bool over() const;
    /// Fixes the open declaration at the work queued so far.
    void close();
};

/// Forgets the uses that are over, each time that their number has doubled.
template <class Use> void sweep(std::vector<Use>& uses, std::size_t& kept_last_time) {
    constexpr std::size_t least = 8;
    if (uses.size() < 2 * kept_last_time + least) return;
    std::vector<Use> kept; // so that nothing is lost if asking throws
    std::ranges::remove_copy_if(uses, std::back_inserter(kept), &Use::over);
    uses = std::move(kept);
    kept_last_time = uses.size();
}

/// What may still touch one block: an entry for each stream, and the block's birth.
class use_list {
public:
    /// Starts a new life. Only with no other thread near.
    void clear() noexcept;

    void note(timeline& line, ticket at);
    /// It stands for life; if `open`, the owner's next wait includes the stream's work too.
    void declare(timeline& line, bool open);
    /// Takes over the streams that were declared on another block for life.
    void inherit_declarations(const use_list& other);

    /// Sets the point after which the memory exists and is initialised.
    void born(timeline& line, ticket at);
    /// The same for the work just queued. In a capture it orders the capture's other streams.
    void born_now(timeline& line);
    /// The same for memory fresh from its stream's cache. Only with no other thread near.
    void reborn(const std::shared_ptr<timeline>& line) noexcept {
        if (birth_.line != line) birth_.line = line;
        birth_.at = line->now();
        set_busy(true);
    }
    void order_birth_before(timeline& line) {
        if (captured_birth_) [[unlikely]]
            captured_birth_->order_before(line);
        // No lock: only a call that has the owner to itself sets the birth.
        if (birth_.at == 0 || birth_.line.get() == &line) [[likely]]
            return;
        if (!birth_.line->poll(birth_.at)) line.order_after(*birth_.line, birth_.at);
    }

    [[nodiscard]] std::vector<moment> outstanding(use_scope which) const;
    /// Blocks until the outstanding work is done. Declarations stay open.
    void await(use_scope which) {
        if (which == use_scope::for_life || std::atomic_ref(busy_).load(std::memory_order_acquire))
            await_each(which);
    }
    /// An owner's wait, which ends the declarations made so far. Blocks.
    void await_and_close();

    /// For a block that its owner has dropped: fixes each use at this point, and forgets those on
    /// `ordered`. True if any may still be running. Only with no other thread near.
    /// Without `anchor` it records no event, and the uses may seem to end later than they do.
    bool seal(const timeline* ordered, bool anchor = true) {
        const bool only_born = uses_.empty() && (birth_.at == 0 || birth_.line.get() == ordered);
        return !only_born && seal_each(ordered, anchor);
    }
    /// After `seal`: whether all have finished by now.
    [[nodiscard]] bool finished();

    /// Stays false while an owner has nothing to wait for.
    [[nodiscard]] const bool* busy_flag() const noexcept { return &busy_; }

private:
    void await_each(use_scope which);
    bool seal_each(const timeline* ordered, bool anchor);
    stream_use& entry_for(timeline& line);
    void set_busy(bool value) noexcept {
        std::atomic_ref(busy_).store(value, std::memory_order_release);
    }

    mutable spin_lock mutex_;
    std::vector<stream_use> uses_;
    moment birth_;
    std::unique_ptr<captured_point> captured_birth_;
    std::size_t kept_by_sweep_ = 0;
    bool busy_ = false;
};

} // namespace ferry::detail
