#pragma once

#include "streams/stream_state.hpp"

namespace ferry::inline FERRY_ABI::detail {

/// Which declarations count, beside the work that ferry queued.
enum class use_scope : std::uint8_t {
    since_last_wait, ///< Rules 3 and 6.
    for_life,        ///< Rule 5.
};

/// One stream's work on some memory.
struct stream_use {
    std::shared_ptr<stream_state> stream;
    sequence_number queued = 0;
    bool open = false;     ///< Declared since the owner last waited.
    bool declared = false; ///< Ever.

    [[nodiscard]] sequence_number until(use_scope which) const;
    [[nodiscard]] bool busy() const noexcept { return open || !stream->known_done(queued); }
    /// Whether it can be forgotten. It only queries events that exist, so any thread may ask.
    [[nodiscard]] bool over() const {
        return (!declared || stream->closed()) && stream->query(until(use_scope::for_life));
    }
    /// For a use about to be noted. On a raw stream that replaces the one from an earlier call.
    [[nodiscard]] bool is_for(stream_state& other);
    /// Fixes the open declaration at the work queued so far.
    void close();
};

/// Forgets the entries that are over, each time that their number has doubled.
template <class Entries, class IsOver>
void sweep(Entries& entries, std::size_t& kept_last_time, const IsOver& is_over) {
    if (entries.size() < 2 * kept_last_time + 8) return;
    erase_if(entries, [&](const auto& entry) {
        bool over = false; // an entry stays if asking fails
        return succeeds([&] { over = is_over(entry); }) && over;
    });
    kept_last_time = entries.size();
}

/// What may still touch one block: an entry for each stream, and the point at which it is ready.
class use_list {
public:
    void note(stream_state& stream, sequence_number at);
    /// It stands for life; if `open`, the owner's next wait includes the stream's work too.
    void declare(stream_state& stream, bool open);
    /// Takes over the streams that were declared on another block for life.
    void inherit_declarations(const use_list& other);

    /// Sets the point after which the memory exists and is initialised.
    void ready_after(stream_state& stream, sequence_number at);
    /// The same for the work just queued. In a capture it orders the capture's other streams.
    void ready_after_last_work(stream_state& stream);
    /// Orders the stream after that point.
    void order_when_ready(stream_state& stream) {
        const stream_id on = ready_on_.load(std::memory_order_relaxed);
        if (on != 0 && on != stream.id()) order_other_stream(stream);
    }

    [[nodiscard]] std::vector<stream_point> outstanding(use_scope which) const;
    /// Blocks until the outstanding work is done. Declarations stay open.
    void wait(use_scope which);
    /// An owner's wait, which ends the declarations made so far. Blocks.
    void wait_and_close();
    /// Stays false while an owner has nothing to wait for.
    [[nodiscard]] const bool* busy_flag() const noexcept { return &busy_; }

    /// Lets go of the streams, for a block that is freed.
    void forget() noexcept;

    // For the rest the caller has exclusive access.

    /// Starts a new life, which begins after the work on `stream` so far if there is one.
    void reset(const std::shared_ptr<stream_state>& stream = nullptr) noexcept {
        uses_.clear();
        if (ready_.stream != stream) ready_.stream = stream;
        ready_.at = stream ? stream->now() : 0;
        ready_on_.store(stream ? stream->id() : 0, std::memory_order_relaxed);
        ready_in_capture_ = nullptr;
        kept_by_sweep_ = 0;
        busy_ = stream != nullptr;
    }

    /// For a block that its owner has dropped: fixes each use at this point and records its event,
    /// so that whoever looks next needs no stream. Uses on `ordered` are left out.
    /// True if any may still be running.
    bool freeze(const stream_state* ordered = nullptr) {
        const bool unused = uses_.empty() && (ready_.at == 0 || ready_.stream.get() == ordered);
        return !unused && freeze_each(ordered);
    }
    /// Leaves out the declarations made in a capture, in which the block itself was made.
    void forget_capture(std::uint64_t capture);
    // After `freeze`. None of these touches a stream.
    [[nodiscard]] bool empty() const noexcept { return uses_.empty(); }
    [[nodiscard]] bool finished();
    void wait_passively() const { detail::wait_passively(outstanding(use_scope::for_life)); }

private:
    void order_other_stream(stream_state& stream);
    bool freeze_each(const stream_state* ordered);
    stream_use& entry_for(stream_state& stream);
    void set_busy(bool value) noexcept {
        std::atomic_ref(busy_).store(value, std::memory_order_release);
    }

    std::vector<stream_use> uses_;
    stream_point ready_;
    std::atomic<stream_id> ready_on_ =
        0; ///< The one stream that needs no order, to spare the lock.
    event_ptr ready_in_capture_;
    std::size_t kept_by_sweep_ = 0;
    bool busy_ = false;
    std::uint64_t capture_ = 0; ///< The only one in which `ready_in_capture_` means anything.
    mutable std::mutex mutex_;
};

} // namespace ferry::inline FERRY_ABI::detail
