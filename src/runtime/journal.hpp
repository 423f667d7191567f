#pragma once

// Plain records of what happened, for the diagnostics to read. They tell what the six rules
// promise, not what the driver happened to do, so a reader's verdict does not depend on timing.

#include "backend/shape.hpp"
#include "runtime/call.hpp"

#include <atomic>
#include <functional>
#include <variant>

namespace ferry::detail {

class native_event;

struct stream_facts {
    std::uint64_t id;
    int device;
    bool is_default;
    bool non_blocking;
    bool is_foreign; ///< The user may order it in ways that ferry does not see.
};

/// Some memory is about to be read or written, on a stream or, without one, by the host.
struct memory_used {
    const stream_facts* stream;
    const void* span; ///< Null for memory that ferry does not own.
    std::string name;
    const std::byte* address;
    shape rows; ///< Its destination strides apply.
    bool writes;
    bool by_kernel;
};

/// The host, or a stream, now comes after every use of a span.
struct span_awaited {
    const void* span;
    const stream_facts* by = nullptr;
};

/// No earlier use of the span matters any more.
struct span_settled {
    const void* span;
};

struct stream_awaited {
    stream_facts stream;
};

struct stream_gone {
    stream_facts stream;
};

struct event_recorded {
    const void* event;
    stream_facts stream;
};

/// The host, or a stream, now comes after the event.
struct event_awaited {
    const void* event;
    const stream_facts* by = nullptr;
};

struct event_gone {
    const void* event;
};

/// Memory that began uninitialised has arrived on the host.
struct data_arrived {
    call_site site;
    std::string name;
    call_site made_at;
    const std::byte* address;
    shape rows; ///< Its destination strides apply.
    std::size_t element_size;
};

/// The current call has moved or allocated bytes. Work left in flight lies between two events.
struct work_done {
    std::string_view kind;
    std::string_view route;
    std::size_t bytes;
    std::shared_ptr<native_event> start = nullptr;
    std::shared_ptr<native_event> stop = nullptr;
};

struct call_began {};
struct call_ended {};

using record = std::variant<memory_used, span_awaited, span_settled, stream_awaited, stream_gone,
                            event_recorded, event_awaited, event_gone, data_arrived, work_done,
                            call_began, call_ended>;

/// What `no_init` memory holds under FERRY_CHECK.
inline constexpr std::byte poison{0xfb};

class journal {
public:
    /// Only before the first record. A reader that throws refuses the call.
    static void subscribe(std::function<void(const record&)> reader);

    [[nodiscard]] static bool open() noexcept {
        return __builtin_expect(static_cast<long>(open_.load(std::memory_order_relaxed)), 0) != 0;
    }

    template <class Record> static void note(Record&& entry) {
        if (open()) publish(std::forward<Record>(entry));
    }

private:
    [[gnu::cold]] static void publish(const record& entry);
    static constinit inline std::atomic<bool> open_ = false;
};

/// Adds a scope to the time for which the current call was blocked.
class blocked_time {
public:
    blocked_time() noexcept : in_(journal::open() ? call::current() : nullptr) {
        if (in_ != nullptr) start_ = std::chrono::steady_clock::now();
    }
    blocked_time(const blocked_time&) = delete;
    blocked_time& operator=(const blocked_time&) = delete;
    ~blocked_time() {
        if (in_ != nullptr) in_->blocked += std::chrono::steady_clock::now() - start_;
    }

private:
    call* in_;
    std::chrono::steady_clock::time_point start_;
};

} // namespace ferry::detail
