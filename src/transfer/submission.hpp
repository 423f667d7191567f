#pragma once

#include "memory/allocate.hpp"
#include "transfer/transfer.hpp"

namespace ferry::inline FERRY_ABI::detail {

using operand_list = gsl::span<const operand* const>;

/// Rules 3 to 5 for one operation: what it runs after, when the call returns, and what the
/// operands' blocks remember of it. A route queues its work on `stream()` in between.
class submission {
public:
    /// Orders the operation. With no stream `given` it runs on the default stream, after its
    /// operands' uses, and is done by `finish`. The operands must outlive this object.
    /// A kernel names its `device`, where `current_device` leaves that to its operands.
    submission(stream_state* given, operand_list operands,
               std::optional<int> device = std::nullopt);
    submission(submission&&) = delete;
    /// If an exception got in before `finish`, waits for whatever was queued.
    ~submission() {
        if (!finished_) abandon();
    }

    /// The stream to queue on, which is on the operands' device. There is none if no stream was
    /// given and no device can reach the operands.
    [[nodiscard]] stream_state& stream() const noexcept { return *stream_; }
    [[nodiscard]] bool has_stream() const noexcept { return stream_ != nullptr; }
    [[nodiscard]] stream_state* given() const noexcept { return given_; }
    [[nodiscard]] operand_list operands() const noexcept { return operands_; }
    [[nodiscard]] bool capturing() const noexcept { return capturing_; }
    [[nodiscard]] bool drained() const noexcept { return drained_; }
    /// Whether the stream is idle, or the call has to wait anyway.
    [[nodiscard]] bool may_wait();

    /// Blocks until all that comes before this point is done, so that the host can go on alone.
    void drain();
    /// Must come before the host reads plain memory that a host function might still write.
    void wait_for_host_functions();

    /// Gives the handle to queue on. To be called before anything is queued.
    stream_handle queueing() noexcept {
        drained_ = false;
        queued_ = true;
        return stream_->handle();
    }

    /// A pinned buffer; or null. `scratch_pool::acquire` says when.
    [[nodiscard]] scratch_ptr pinned_scratch(std::size_t bytes) const {
        return ctx().memory[stream_->device()].pinned_scratch.acquire(bytes);
    }

    /// After `drain`: runs `work(handle)`, which queues in many steps and sees them all finish.
    void run_to_end(const std::function<void(stream_handle)>& work);

    /// Runs `work(handle)`, which queues on memory that may go as soon as this returns or throws.
    /// That is a scratch buffer, which then notes the use; or with none, `work` sees it all finish.
    template <class Work> void queue_through(block* scratch, const Work& work) {
        try {
            work(queueing());
            drained_ = scratch == nullptr;
            if (scratch != nullptr)
                scratch->uses.note(*stream_, stream_->is_raw() ? stream_->mark() : stream_->now());
        } catch (...) {
            abandon();
            throw;
        }
    }

    /// Without `notes_uses`, the caller has seen to it that the operands remember the work.
    void finish(const work_summary& summary, bool notes_uses = true);

private:
    /// A stream takes on the default stream's order only when something is queued on it.
    [[nodiscard]] bool lacks_default_order() const noexcept {
        return !queued_ && stream_->follows_default();
    }

    void choose_stream(std::optional<int> named);
    void wait_for_other_devices() const;
    void require_capturable(int device) const;
    void note_uses();
    void abandon() noexcept;

    stream_state* const given_;
    const operand_list operands_;
    stream_state* stream_ = nullptr;
    std::shared_ptr<stream_state> on_other_device_; ///< Stands in for a stream on the wrong one.
    bool capturing_ = false;
    bool drained_ = false;
    bool queued_ = false;
    bool finished_ = false;
};

} // namespace ferry::inline FERRY_ABI::detail
