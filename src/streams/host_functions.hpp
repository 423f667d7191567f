#pragma once

// Host functions are the only queued work that can write pageable memory, and the only code that
// must not call the driver.

#include "streams/stream_state.hpp"

#include <ferry/stream.hpp>

#include <map>

namespace ferry::inline FERRY_ABI::detail {

/// One stream's host functions, which finish in the order in which they were queued.
class host_function_queue : public std::enable_shared_from_this<host_function_queue> {
public:
    void enqueue(stream_state& stream, std::unique_ptr<host_task> task);
    /// Rethrows the first exception from any of them since it was last called.
    void rethrow();

    [[nodiscard]] bool has_finished(std::uint64_t count) const noexcept {
        return finished_ >= std::min(count, queued_.load());
    }

private:
    struct queued_function;

    std::atomic<std::uint64_t> queued_ = 0;
    std::atomic<std::uint64_t> finished_ = 0;
    std::mutex mutex_;
    std::exception_ptr failure_;
};

/// Knows which unfinished host functions each stream comes after.
class host_function_order {
public:
    /// The first so many of each queue.
    using functions = std::map<std::shared_ptr<const host_function_queue>, std::uint64_t>;

    /// Those that the stream's next work comes after.
    [[nodiscard]] functions before(const stream_state& stream) const;
    /// The stream has been made to wait for these.
    void follow(const stream_state& stream, const functions& earlier);
    void forget_finished() noexcept;

    /// It saves a look at the streams, and never changes what one of them waits for.
    [[nodiscard]] bool empty() const noexcept { return empty_; }

private:
    mutable std::mutex mutex_;
    /// By device and handle, since a borrowed or raw one may name the same stream as another state.
    std::map<std::pair<int, std::uintptr_t>, functions> after_;
    std::atomic<bool> empty_ = true;
};

inline bool follows_host_function(const stream_state& stream) {
    const host_function_order& order = *ctx().host_functions;
    return !order.empty() && !order.before(stream).empty();
}

/// Marks a scope in which the driver has called ferry, and must not be called back.
class host_function_scope {
public:
    explicit host_function_scope(stream_id of) noexcept
        : stream(of), outer_(std::exchange(current_, this)) {}
    host_function_scope(host_function_scope&&) = delete;
    ~host_function_scope() { current_ = outer_; }

    /// Null outside one.
    [[nodiscard]] static const host_function_scope* current() noexcept { return current_; }

    const stream_id stream;

private:
    static constinit thread_local const host_function_scope* current_;
    const host_function_scope* outer_;
};

inline bool in_host_function() noexcept { return host_function_scope::current() != nullptr; }

} // namespace ferry::inline FERRY_ABI::detail
