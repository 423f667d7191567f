#include "streams/host_functions.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// In place of a handle: all the streams that the default stream waits for.
constexpr std::uintptr_t blocking_streams = UINTPTR_MAX;

void merge(host_function_order::functions& into, const host_function_order::functions& from) {
    for (const auto& [queue, count] : from) {
        if (!queue->has_finished(count)) into[queue] = std::max(into[queue], count);
    }
}

} // namespace

constinit thread_local const host_function_scope* host_function_scope::current_ = nullptr;

struct host_function_queue::queued_function {
    std::shared_ptr<host_function_queue> queue;
    stream_id stream;
    std::unique_ptr<host_task> task;

    static void run(void* self) noexcept {
        const std::unique_ptr<queued_function> mine(static_cast<queued_function*>(self));
        const host_function_scope scope(mine->stream);
        try {
            mine->task->run();
        } catch (...) {
            const std::scoped_lock held(mine->queue->mutex_);
            if (!mine->queue->failure_) mine->queue->failure_ = std::current_exception();
        }
        mine->task.reset();
        ++mine->queue->finished_;
        ctx().host_functions->forget_finished();
    }
};

void host_function_queue::enqueue(stream_state& stream, std::unique_ptr<host_task> task) {
    std::unique_ptr<queued_function> queued(
        new queued_function{shared_from_this(), stream.id(), std::move(task)});
    try {
        const std::uint64_t count = ++queued_;
        ctx().host_functions->follow(stream, {{queued->queue, count}});
        driver().streams->enqueue(stream.handle(), queued_function::run, queued.get());
    } catch (...) {
        --queued_;
        throw;
    }
    (void)queued.release(); // NOLINT(bugprone-unused-return-value): `run` owns it now
}

void host_function_queue::rethrow() {
    const std::scoped_lock held(mutex_);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

host_function_order::functions host_function_order::before(const stream_state& stream) const {
    functions result;
    if (empty()) return result;
    const std::scoped_lock held(mutex_);
    const auto add = [&](std::uintptr_t handle) {
        const auto found = after_.find({stream.device(), handle});
        if (found != after_.end()) merge(result, found->second);
    };
    add(bits_of(stream.handle().native));
    if (stream.is_default()) add(blocking_streams);
    if (stream.follows_default()) add(0);
    return result;
}

void host_function_order::follow(const stream_state& stream, const functions& earlier) {
    if (earlier.empty()) return;
    const std::scoped_lock held(mutex_);
    empty_ = false;
    merge(after_[{stream.device(), bits_of(stream.handle().native)}], earlier);
    if (stream.follows_default()) merge(after_[{stream.device(), blocking_streams}], earlier);
}

void host_function_order::forget_finished() noexcept {
    const std::scoped_lock held(mutex_);
    for (auto& [stream, earlier] : after_)
        std::erase_if(earlier, [](const auto& f) { return f.first->has_finished(f.second); });
    std::erase_if(after_, [](const auto& entry) { return entry.second.empty(); });
    empty_ = after_.empty();
}

} // namespace ferry::inline FERRY_ABI::detail
