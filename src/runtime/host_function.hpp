#pragma once

#include "runtime/timeline.hpp"

#include <exception>

namespace ferry::detail {

/// Keeps the first exception from a stream's host functions until somebody asks.
class mailbox {
public:
    void post(std::exception_ptr failure);
    void rethrow_if_any();

private:
    std::mutex mutex_;
    std::exception_ptr failure_;
};

/// Runs the task in the stream's order. What it throws goes to `failures`.
void enqueue(timeline& line, std::unique_ptr<host_task> task, std::shared_ptr<mailbox> failures);

constinit inline std::atomic<std::size_t> unfinished_host_functions = 0;

/// Whether any stream has a host function that has not finished.
inline bool host_functions_pending() noexcept { return unfinished_host_functions != 0; }

/// Marks a scope in which the driver has called ferry, and must not be called back.
class host_function_scope {
public:
    host_function_scope() noexcept : outer_(std::exchange(inside_, true)) {}
    host_function_scope(const host_function_scope&) = delete;
    host_function_scope& operator=(const host_function_scope&) = delete;
    ~host_function_scope() { inside_ = outer_; }

    [[nodiscard]] static bool active() noexcept { return inside_; }

private:
    static constinit inline thread_local bool inside_ = false;
    bool outer_;
};

} // namespace ferry::detail
