#pragma once

#include <ferry/detail/checks.hpp>
#include <ferry/traits.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// The platform's own stream handle: `cudaStream_t`, `hipStream_t` or `sycl::queue*`.
using native_stream = FERRY_NATIVE_STREAM*;

} // namespace ferry::inline FERRY_ABI

namespace ferry::inline FERRY_ABI::detail {

struct stream_link;
struct event_link;
struct access;

/// It only refers to a stream, as `cuda::stream_ref` and `rmm::cuda_stream_view` do.
template <class Ref>
concept stream_wrapper = requires(const Ref& r) {
    requires requires {
        { r.get() } -> std::same_as<native_stream>;
    } || requires {
        { r.value() } -> std::same_as<native_stream>;
    };
} && std::is_trivially_destructible_v<Ref> && std::is_constructible_v<Ref, native_stream>;

/// A host function with its type erased. Unlike std::function it may be move-only.
class host_task {
public:
    host_task() = default;
    host_task(host_task&&) = delete;
    virtual ~host_task() = default;
    virtual void run() = 0;
};

template <class Function> class host_task_for final : public host_task {
public:
    explicit host_task_for(Function function) : function_(std::move(function)) {}
    void run() override { function_(); }

private:
    Function function_;
};

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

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
    void synchronize(call_site site = {}) const;
    [[nodiscard]] bool done(call_site site = {}) const;

private:
    friend struct detail::access;
    friend class stream;
    detail::event_link* link_ = nullptr;
};

/// The milliseconds from one event to another of the same device. Blocks until both are done.
[[nodiscard]] double elapsed(const event& start, const event& stop, call_site site = {});

class graph;

struct stream_options {
    int device = current_device;
    int priority = 0;          ///< Lower runs sooner, as in CUDA.
    bool non_blocking = false; ///< True: not ordered with the default stream.
};

/// An ordered queue of GPU work. Destroying it does not wait, and spans made on it keep working.
class stream {
public:
    stream(call_site site = {}) : stream(stream_options{}, site) {}
    explicit stream(stream_options options, call_site site = {});

    /// Wraps a handle that must outlive the result and every span made on it.
    [[nodiscard]] static stream borrow(native_stream handle, call_site site = {});

    stream(stream&& other) noexcept : link_(std::exchange(other.link_, nullptr)) {}
    stream& operator=(stream other) noexcept {
        std::swap(link_, other.link_);
        return *this;
    }
    ~stream();

    /// Throws on a back end that has no native handles.
    [[nodiscard]] native_stream native(call_site site = {}) const;
    operator native_stream() const& { return native(); }
    operator native_stream() const&& = delete; // the handle would dangle: name the stream
    /// To another library's reference, such as `cuda::stream_ref`.
    template <detail::stream_wrapper Ref> operator Ref() const& { return Ref(native()); }
    template <detail::stream_wrapper Ref> operator Ref() const&& = delete; // name the stream

    [[nodiscard]] int device(call_site site = {}) const;

    /// Blocks until all work queued so far is done, then rethrows what a host function threw.
    void synchronize(call_site site = {}) const;
    [[nodiscard]] bool done(call_site site = {}) const;
    [[nodiscard]] event record(call_site site = {}) const;

    /// Orders later work on this stream after the event, or after the other stream's work so far.
    void wait(const event& point, call_site site = {}) const;
    void wait(const stream& other, call_site site = {}) const;

    /// Runs `function` on another thread, in this stream's order. It may read and drop owners;
    /// a call from there that needs the driver throws.
    template <class Function>
        requires std::invocable<std::decay_t<Function>&>
    void enqueue(Function&& function, call_site site = {}) const {
        adopt(new detail::host_task_for<std::decay_t<Function>>(std::forward<Function>(function)),
              !std::is_trivially_destructible_v<std::decay_t<Function>>, site);
    }

    /// Records, and does not run, what `function` queues on this stream. If that throws, the
    /// capture ends and the stream is as it was.
    template <std::invocable Function>
    [[nodiscard]] graph capture(Function&& function, call_site site = {}) const;

private:
    friend struct detail::access;
    explicit stream(detail::stream_link* link) noexcept : link_(link) {}
    void adopt(detail::host_task* task, bool owns_captures, call_site site) const;

    detail::stream_link* link_;
};

} // namespace ferry::inline FERRY_ABI

namespace ferry::inline FERRY_ABI::detail {

/// The default for a stream parameter. Only its address matters.
extern const stream no_stream;

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// The stream of one call: none, a `stream`, or a native handle, which is never kept past the call.
/// Like std::string_view it owns nothing, and is meant for parameters.
class stream_ref {
public:
    stream_ref() noexcept = default;
    stream_ref(const stream& s) noexcept : stream_(&s) {}
    stream_ref(native_stream handle) noexcept : handle_(handle), is_native_(true) {}

    /// Another library's wrapper, such as `cuda::stream_ref` or `rmm::cuda_stream_view`.
    template <class Wrapper>
        requires requires(const Wrapper& w) {
            { w.get() } -> std::same_as<native_stream>;
        }
    stream_ref(const Wrapper& wrapper) : stream_ref(wrapper.get()) {}
    template <class Wrapper>
        requires requires(const Wrapper& w) {
            { w.value() } -> std::same_as<native_stream>;
        } && (!requires(const Wrapper& w) { w.get(); })
    stream_ref(const Wrapper& wrapper) : stream_ref(wrapper.value()) {}

    /// False for no stream.
    explicit operator bool() const noexcept { return is_native_ || stream_ != &detail::no_stream; }

    /// The handle to launch on. For no stream it is null, which is the default stream.
    [[nodiscard]] native_stream native(call_site site = {}) const {
        return stream_ != &detail::no_stream ? stream_->native(site) : handle_;
    }

private:
    friend struct detail::access;
    const stream* stream_ = &detail::no_stream;
    native_stream handle_ = nullptr;
    bool is_native_ = false;
};

} // namespace ferry::inline FERRY_ABI

namespace ferry::inline FERRY_ABI::detail {

/// The one door to the private parts of ferry's classes.
struct access {
    static stream_link* link(const stream& s) noexcept { return s.link_; }
    static event_link* link(const event& e) noexcept { return e.link_; }
    /// The stream that a span can keep: `no_stream` for a native handle.
    static const stream& owned(stream_ref s) noexcept { return *s.stream_; }
    static bool is_native(stream_ref s) noexcept { return s.is_native_; }
    static stream wrap(stream_link* link) noexcept { return stream(link); }

    template <class Owner, class... Parts> static Owner make(Parts&&... parts) {
        return Owner(std::forward<Parts>(parts)...);
    }

    /// An owner's view, without waiting.
    template <class Owner> static auto peek(Owner& owner) noexcept -> decltype(owner.peek()) {
        return owner.peek();
    }
    template <class Owner> static auto store(Owner& owner) noexcept -> decltype(owner.store()) {
        return owner.store();
    }
};

} // namespace ferry::inline FERRY_ABI::detail
