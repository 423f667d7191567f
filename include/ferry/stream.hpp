#pragma once

#include <ferry/detail/checks.hpp>
#include <ferry/space.hpp>

FERRY_EXPORT namespace ferry {

/// The platform's own stream handle: `cudaStream_t`, `hipStream_t` or `sycl::queue*`.
using native_stream = FERRY_NATIVE_STREAM*;

namespace detail {

struct stream_link;
struct event_link;
struct access;

/// A host function with its type erased. Unlike std::function it may be move-only.
class host_task {
public:
    host_task() = default;
    host_task(const host_task&) = delete;
    host_task& operator=(const host_task&) = delete;
    virtual ~host_task() = default;
    virtual void run() = 0;
};

template <class F> class host_task_for final : public host_task {
public:
    explicit host_task_for(F function) : function_(std::move(function)) {}
    void run() override { function_(); }

private:
    F function_;
};

} // namespace detail

/// A point in a stream's order, from `stream::record()`. A default-made event is already done.
class event {
public:
    event() noexcept = default;
    event(event&& other) noexcept : link_(std::exchange(other.link_, nullptr)) {}
    event& operator=(event other) noexcept {
        std::swap(link_, other.link_);
        return *this;
    }
    ~event();

    /// Blocks until the stream has reached this point.
    void synchronize(detail::call_site site = {}) const;
    [[nodiscard]] bool done(detail::call_site site = {}) const;

private:
    friend struct detail::access;
    friend class stream;
    detail::event_link* link_ = nullptr;
};

/// The milliseconds from one event to another of the same device. Blocks until both are done.
[[nodiscard]] double elapsed(const event& start, const event& stop, detail::call_site site = {});

struct stream_options {
    int device = current_device;
    int priority = 0;          ///< Lower runs sooner, as in CUDA.
    bool non_blocking = false; ///< True: not ordered with the default stream.
};

/// An ordered queue of GPU work. Destroying it does not wait, and spans made on it keep working.
class stream {
public:
    stream(detail::call_site site = {}) : stream(stream_options{}, site) {}
    explicit stream(stream_options options, detail::call_site site = {});

    /// Wraps a handle that must outlive the result and every span made on it.
    [[nodiscard]] static stream borrow(native_stream handle, detail::call_site site = {});

    stream(stream&& other) noexcept : link_(std::exchange(other.link_, nullptr)) {}
    stream& operator=(stream other) noexcept {
        std::swap(link_, other.link_);
        return *this;
    }
    ~stream();

    /// Throws on a back end that has no native handles.
    [[nodiscard]] native_stream native(detail::call_site site = {}) const;
    operator native_stream() const& { return native(); }
    operator native_stream() const&& = delete; // the handle would dangle: name the stream

    [[nodiscard]] int device(detail::call_site site = {}) const;

    /// Blocks until all work queued so far is done, then rethrows what a host function threw.
    void synchronize(detail::call_site site = {}) const;
    [[nodiscard]] bool done(detail::call_site site = {}) const;
    [[nodiscard]] event record(detail::call_site site = {}) const;

    /// Orders later work on this stream after the event, or after the other stream's work so far.
    void wait(const event& point, detail::call_site site = {}) const;
    void wait(const stream& other, detail::call_site site = {}) const;

    /// Runs `function` on another thread, in this stream's order. It may read and drop owners;
    /// a call from there that needs the driver throws.
    template <class F>
        requires std::invocable<std::decay_t<F>&>
    void enqueue(F&& function, detail::call_site site = {}) const {
        adopt(new detail::host_task_for<std::decay_t<F>>(std::forward<F>(function)),
              !std::is_trivially_destructible_v<std::decay_t<F>>, site);
    }

private:
    friend struct detail::access;
    explicit stream(detail::stream_link* link) noexcept : link_(link) {}
    void adopt(detail::host_task* task, bool owns_captures, detail::call_site site) const;

    detail::stream_link* link_;
};

namespace detail {

/// The default for a stream parameter. Only its address matters.
extern const stream no_stream;

/// The stream of one call: none, ferry's, or a native handle that is used only during the call.
struct stream_arg {
    stream_arg() noexcept = default;
    stream_arg(const stream& s) noexcept : own(&s == &no_stream ? nullptr : &s) {}
    stream_arg(native_stream handle) noexcept : raw(handle), is_raw(true) {}

    /// Another library's wrapper, such as CCCL's `stream_ref` or RMM's `cuda_stream_view`.
    template <class Wrapper>
        requires requires(const Wrapper& w) {
            { w.get() } -> std::same_as<native_stream>;
        }
    stream_arg(const Wrapper& wrapper) : stream_arg(wrapper.get()) {}
    template <class Wrapper>
        requires requires(const Wrapper& w) {
            { w.value() } -> std::same_as<native_stream>;
        } && (!requires(const Wrapper& w) { w.get(); })
    stream_arg(const Wrapper& wrapper) : stream_arg(wrapper.value()) {}

    const stream* own = nullptr;
    native_stream raw = nullptr;
    bool is_raw = false;
};

/// The one door to the private parts of ferry's classes.
struct access {
    static stream_link* link(const stream& s) noexcept { return s.link_; }
    static event_link* link(const event& e) noexcept { return e.link_; }
    static stream wrap(stream_link* link) noexcept { return stream(link); }

    /// An owner's view, without waiting.
    template <class Owner> static auto peek(Owner& owner) noexcept -> decltype(owner.peek()) {
        return owner.peek();
    }
    template <class Owner> static auto store(Owner& owner) noexcept -> decltype(owner.store()) {
        return owner.store();
    }
};

} // namespace detail
} // namespace ferry
