#pragma once

#include "base/call.hpp"
#include "base/shape.hpp"
#include "runtime/context.hpp"

namespace ferry::inline FERRY_ABI::detail {

struct block;
struct copy_task;
struct index_list;
struct operand;
class stream_state;
class submission;

/// What a submission did, in the profile's words.
struct work_summary {
    std::string_view kind;
    std::string_view route;
    std::size_t bytes;
    bool computes = false; ///< It is work even with no bytes.
};

// NOLINTBEGIN(misc-unused-parameters)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

/// All that the layers know of the diagnostics. The calls tell what the six rules promise, not what
/// the driver happened to do, so a verdict does not depend on timing. Where a stream may be null,
/// null is the host. An observer that throws refuses the user's call.
class observer {
public:
    observer() = default;
    observer(observer&&) = delete;
    virtual ~observer() = default;

    virtual void call_began() {}
    virtual void call_ended() {}
    /// The host starts, or stops, waiting for the device.
    virtual void blocking(bool starts) {}
    virtual void error_ignored(std::string_view message) {}

    virtual void allocated(const block& memory) {}
    virtual void resized_in_place(const block& memory) {}
    virtual void left_uninitialised(block& memory, stream_state* stream) {}
    /// No earlier use of the block matters any more.
    virtual void settled(const block& memory) {}
    /// The block is about to be freed. The observer may take it, and leave null.
    virtual void freeing(block*& memory) {}
    /// Such blocks must go now.
    virtual void trimming() {}

    /// The stream now comes after every use of the block, which is null for foreign memory.
    virtual void block_awaited(const block* memory, const stream_state* by) {}
    virtual void stream_awaited(const stream_state& stream) {}
    virtual void stream_destroyed(const stream_state& stream) {}
    virtual void event_recorded(const void* event, const stream_state& stream) {}
    virtual void event_awaited(const void* event, const stream_state* by) {}
    virtual void event_destroyed(const void* event) {}

    /// A host access asked a declared stream, as each one must until `done_on`.
    virtual void polled() {}

    // Between the first two a submission queues its work. These three are not called in a capture.
    virtual void work_began(submission& work) {}
    virtual void work_queued(submission& work, const work_summary& summary) {}
    virtual void copied(const copy_task& task, stream_state* stream) {}

    virtual void copying(const copy_task& task, const stream_state* stream) {}
    /// The indices are all within the table.
    virtual void scattering(const index_list& indices) {}
    virtual void filling(const operand& target, const shape& rows, const stream_state* stream) {}
    virtual void launching(const operand& used, const shape& rows, bool writes,
                           const stream_state* stream) {}
    virtual void declaring(const operand& used, const shape& rows, bool writes,
                           stream_state& stream) {}

    virtual void declaration_ended(const operand& used, const stream_state& stream) {}

    // A graph from `stream::capture`, by the id of its capture.
    virtual void capture_began(std::uint64_t graph) {}
    virtual void capture_ended(std::uint64_t graph) {}
    virtual void graph_launching(std::uint64_t graph, const stream_state* stream) {}
    virtual void graph_destroyed(std::uint64_t graph) {}

    /// The last chance to use the driver.
    virtual void exiting() {}
    /// What to print once static objects are gone.
    virtual std::string final_report() { return {}; }
};

#pragma GCC diagnostic pop
// NOLINTEND(misc-unused-parameters)

inline bool observed() { return !ctx().observers.empty(); }

template <class Method, class... Arguments> void notify(Method method, Arguments&&... arguments) {
    for (const auto& one : ctx().observers) ((*one).*method)(arguments...);
}

/// For destructors, which have nobody to throw to: only the observers hear of an error.
/// True if the action did not throw.
template <class Action> bool ignore_errors(const Action& action) noexcept {
    const auto count = [](const char* message) {
        if (!ctx().exiting) succeeds([&] { notify(&observer::error_ignored, message); });
    };
    try {
        action();
        return true;
    } catch (const std::exception& e) {
        count(e.what());
    } catch (...) {
        count("an exception of an unknown type");
    }
    return false;
}

/// For giving something back to the driver, whose refusal may pass.
template <class Action> void retry_once(const Action& action) noexcept {
    if (!succeeds(action)) ignore_errors(action);
}

/// Marks a scope in which the host waits for the device.
struct blocking_scope {
    blocking_scope() { notify(&observer::blocking, true); }
    blocking_scope(blocking_scope&&) = delete;
    ~blocking_scope() { notify(&observer::blocking, false); }
};

} // namespace ferry::inline FERRY_ABI::detail
