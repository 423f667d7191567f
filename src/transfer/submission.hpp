#pragma once

#include "memory/blocks.hpp"
#include "transfer/operand.hpp"

#include <span>

namespace ferry::detail {

/// Rules 3 to 5 for one operation: what it runs after, when the call returns, and what the
/// operands' blocks remember of it. Routes queue their work on `line()` in between.
class submission {
public:
    /// Orders the operation. With no `stream` it runs on the default stream, after its operands'
    /// uses, and is done by `finish`. The operands must outlive this object.
    submission(timeline* stream, std::span<const operand* const> operands);
    submission(const submission&) = delete;
    submission& operator=(const submission&) = delete;
    /// If an exception got in before `finish`, waits for whatever was queued.
    ~submission();

    /// The stream to queue on, which is on the operands' device. There is none if no stream was
    /// given and no device can reach the operands.
    [[nodiscard]] timeline& line() const noexcept { return *line_; }
    [[nodiscard]] bool has_line() const noexcept { return line_ != nullptr; }
    [[nodiscard]] bool capturing() const noexcept { return capturing_; }
    /// Whether the stream is idle, or the call has to wait anyway.
    [[nodiscard]] bool may_wait();

    /// Blocks until all that comes before this point is done, so that the host can go on alone.
    void drain();
    /// Must come before the host reads plain memory that a host function might still write.
    void await_host_functions();

    /// To be called before anything is queued on `line()`.
    void queueing() noexcept {
        drained_ = false;
        queued_ = true;
    }

    /// A pinned block from the cache; null if the memory is refused.
    [[nodiscard]] owned_block take_scratch(std::size_t bytes);

    /// Runs `queue`, whose work uses one of ferry's scratch blocks, and keeps it from reuse.
    template <class Queue> void queueing_through(block& scratch, const Queue& queue) {
        queueing_or_abandon([&] {
            queue();
            scratch.uses.note(*line_, line_->is_raw() ? line_->mark() : line_->now());
        });
    }

    /// Runs `work`, which queues on memory of the caller's and then sees it finish.
    template <class Work> void queueing_to_completion(const Work& work) {
        queueing_or_abandon(work);
        drained_ = true;
    }

    /// Tells the diagnostics of an access that is about to happen. The checker may throw.
    void announce(const operand& used, const shape& rows, bool writes, std::string_view role) const;

    /// The other arguments are for the profile.
    void finish(std::string_view kind, std::string_view route, std::size_t bytes);

private:
    /// A stream takes on the default stream's order only when something is queued on it.
    [[nodiscard]] bool lacks_default_order() const noexcept {
        return !queued_ && line_->follows_default();
    }

    void choose_line();
    void require_capturable(int device) const;
    void order();
    void note_uses();
    void abandon() noexcept;

    template <class Queue> void queueing_or_abandon(const Queue& queue) {
        queueing();
        try {
            queue();
        } catch (...) {
            abandon();
            throw;
        }
    }

    timeline* const stream_;
    const std::span<const operand* const> operands_;
    timeline* line_ = nullptr;
    std::shared_ptr<timeline> detour_;
    std::shared_ptr<native_event> started_;
    bool capturing_ = false;
    bool drained_ = false;
    bool queued_ = false;
    bool finished_ = false;
};

/// The device whose kernels can reach the operands: `preferred`, if that will do.
[[nodiscard]] int device_for(std::span<const operand* const> operands, int preferred);

/// Under FERRY_SYNC, waits for earlier work, so that its fault is not blamed on this call.
void rule_out_earlier_fault(timeline& line);

} // namespace ferry::detail
