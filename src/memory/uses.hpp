#pragma once

#include "base/small_mutex.hpp"
#include "streams/stream_state.hpp"

namespace ferry::inline FERRY_ABI::detail {

/// One stream's work on some memory.
struct stream_use {
    std::shared_ptr<stream_state> stream;
    sequence_number queued = 0;
    bool declared = false; ///< All the stream's work counts, now and later.
    /// If it was declared only in this capture, nothing of it can run until that ends.
    std::uint64_t capture = 0;

    [[nodiscard]] sequence_number until() const;
    /// False once there can never again be anything to wait for. It asks no driver.
    [[nodiscard]] bool busy() const {
        return !stream->known_done(queued) ||
               (declared && !(stream->closed() && stream->known_done(stream->latest())));
    }
    /// Whether it can be forgotten. It only queries events that exist, so any thread may ask.
    [[nodiscard]] bool over() const {
        return (!declared || stream->closed()) && stream->query(until());
    }
    /// For a use about to be noted. On a raw stream that replaces the one from an earlier call.
    [[nodiscard]] bool is_for(stream_state& other);

    void declare(std::uint64_t in_capture) noexcept {
        capture = !declared || capture == in_capture ? in_capture : 0;
        declared = true;
    }
    /// Fixes the declaration at the work queued so far.
    void end_declaration() {
        queued = until();
        declared = false;
    }
};

/// Forgets the entries that are over, each time that their number has doubled.
template <class Entries, class Count, class IsOver>
void sweep(Entries& entries, Count& kept_last_time, const IsOver& is_over) {
    if (entries.size() < std::size_t{2} * kept_last_time + 8) return;
    erase_if(entries, [&](const auto& entry) {
        bool over = false; // an entry stays if asking fails
        return succeeds([&] { over = is_over(entry); }) && over;
    });
    kept_last_time = static_cast<Count>(
        std::min<std::size_t>(entries.size(), std::numeric_limits<Count>::max()));
}

/// What may still touch one block: an entry for each stream, and the point at which it is ready.
class use_list {
public:
    void note(stream_state& stream, sequence_number at);
    /// `capture` is the one that the stream is in, or 0.
    void declare(stream_state& stream, std::uint64_t capture);
    void end_declaration(stream_state& stream);
    [[nodiscard]] std::vector<std::shared_ptr<stream_state>> declared_streams() const;
    /// Whether no other stream has a use or a declaration.
    [[nodiscard]] bool only_by(const stream_state& stream) const;
    /// Takes over the streams that were declared on another block.
    void inherit_declarations(const use_list& other);

    /// Sets the point after which the memory exists and is initialised.
    void ready_after(stream_state& stream, sequence_number at);
    /// The same for the work just queued. In a capture it orders the capture's other streams.
    void ready_after_last_work(stream_state& stream);
    [[nodiscard]] stream_point ready_point() const {
        const std::scoped_lock held(mutex_);
        return ready_;
    }
    /// Orders the stream after that point.
    void order_when_ready(stream_state& stream) {
        const stream_id on = ready_on_.load(std::memory_order_relaxed);
        if (on != 0 && on != stream.id()) order_other_stream(stream);
    }

    [[nodiscard]] std::vector<stream_point> outstanding() const;
    /// Blocks until the outstanding work is done. Declarations stand.
    void wait();
    /// Stays false while an owner has nothing to wait for.
    [[nodiscard]] const bool* busy_flag() const noexcept { return &busy_; }

    /// Lets go of the streams, for a block that is freed.
    void forget() noexcept;

    /// For a block that its owner has dropped: fixes each use at this point and records its event,
    /// so that whoever looks next needs no stream. Uses on `ordered` are left out.
    /// True if any may still be running.
    bool freeze(const stream_state* ordered = nullptr);

    // For the rest the caller has exclusive access.

    /// Starts a new life, which begins after the work on `stream` so far if there is one.
    void reset(const std::shared_ptr<stream_state>& stream = nullptr) noexcept {
        uses_.clear();
        if (ready_.stream != stream) ready_.stream = stream;
        ready_.at = stream ? stream->now() : 0;
        ready_on_.store(stream ? stream->id() : 0, std::memory_order_relaxed);
        ready_in_capture_.reset();
        kept_by_sweep_ = 0;
        busy_ = stream != nullptr;
    }

    /// Whether no stream but this one has ever had to do with the block.
    [[nodiscard]] bool unused_but_by(const stream_state* stream) const noexcept {
        return uses_.empty() && (ready_.at == 0 || ready_.stream.get() == stream);
    }
    // After `freeze`. None of these touches a stream.
    [[nodiscard]] bool empty() const noexcept { return uses_.empty(); }
    [[nodiscard]] bool finished();
    [[nodiscard]] stream_id first_user() const noexcept {
        return empty() ? 0 : uses_.front().stream->id();
    }
    void wait_passively() const { detail::wait_passively(outstanding()); }

private:
    void order_other_stream(stream_state& stream);
    stream_use& entry_for(stream_state& stream);
    void set_busy(bool value) noexcept {
        std::atomic_ref(busy_).store(value, std::memory_order_release);
    }

    std::vector<stream_use> uses_;
    stream_point ready_;
    /// The one stream that needs no order, to spare the lock.
    std::atomic<stream_id> ready_on_ = 0;
    struct captured_point {
        std::uint64_t capture; ///< The only one in which the event means anything.
        native_event event;
    };
    std::unique_ptr<captured_point> ready_in_capture_;
    mutable small_mutex mutex_;
    std::uint16_t kept_by_sweep_ = 0;
    bool busy_ = false;
};

} // namespace ferry::inline FERRY_ABI::detail
