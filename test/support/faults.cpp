#include "support/faults.hpp"

#include "api/entry.hpp"

#include <gsl/util>

#include <map>
#include <optional>
#include <set>

namespace {

using namespace ferry;
using namespace ferry::detail;

struct plan {
    std::mutex mutex;
    std::map<std::string, std::size_t> calls;
    std::map<std::string, std::ptrdiff_t> successes;
    std::map<std::string, faults::kind> always;
    std::map<std::string, std::function<void()>> preludes;
    std::optional<std::size_t> countdown;
    std::string countdown_name;
    faults::kind countdown_kind{};
    std::size_t from_host_functions = 0;
    bool struck = false;
    std::map<const void*, std::thread::id> reserved; ///< By stream handle.
    std::map<const void*, const void*> recorded_on;  ///< By event.
    std::set<const void*> capturing;
    std::vector<std::string> trespasses;
    std::atomic<int> last_kind = -1;
};

/// Never destroyed, since a global span may be destroyed last.
plan& the_plan() {
    static plan* const one = new plan;
    return *one;
}

template <class Action> auto locked(const Action& action) {
    auto& p = the_plan();
    const std::scoped_lock held(p.mutex);
    return action(p);
}

std::optional<faults::kind> verdict(const char* name) {
    auto& p = the_plan();
    const std::scoped_lock held(p.mutex);
    ++p.calls[name];
    ++p.calls[""];
    if (in_host_function()) ++p.from_host_functions;
    std::optional<faults::kind> how;
    if (p.always.contains(name)) how = p.always[name];
    if (p.countdown && (p.countdown_name.empty() || p.countdown_name == name) &&
        (*p.countdown)-- == 0) {
        p.countdown.reset();
        how = p.countdown_kind;
    }
    p.struck = p.struck || how;
    return how;
}

/// The operation that this thread is in.
thread_local const char* operation = "";

stream_handle used(stream_handle s) {
    locked([&](plan& p) {
        const auto found = p.reserved.find(s.native);
        if (found == p.reserved.end() || found->second == std::this_thread::get_id()) return;
        const call* const in = call::current();
        p.trespasses.push_back(text(operation, " in ", in != nullptr ? in->name : "a destructor"));
    });
    return s;
}

event_handle recorded(event_handle e, stream_handle s) {
    locked([&](plan& p) { p.recorded_on[e.native] = s.native; });
    return e;
}

/// Waiting for an event is waiting for its stream. Querying one is not.
event_handle awaited(event_handle e) {
    used({const_cast<void*>(locked([&](plan& p) { return p.recorded_on[e.native]; }))}); // NOLINT
    return e;
}

template <class Call> auto pass(const char* name, const Call& real) {
    operation = name;
    if (spin_lock::any_held())
        locked([&](plan& p) { p.trespasses.push_back(text(name, " under a spin lock")); });
    constexpr std::array codes{failure::other, failure::out_of_memory, failure::device_fault,
                               failure::unsupported};
    if (const auto prelude = locked([&](plan& p) { return p.preludes.extract(name); }))
        prelude.mapped()();
    if (const auto how = verdict(name)) {
        if constexpr (std::is_same_v<decltype(real()), bool>) {
            if (how == faults::kind::unsupported) return false;
        }
        raise(codes.at(static_cast<std::size_t>(*how)), name, "injected");
    }
    const auto count = gsl::finally([&, before = std::uncaught_exceptions()] {
        if (std::uncaught_exceptions() == before) locked([&](plan& p) { ++p.successes[name]; });
    });
    return real();
}

template <class Ops> struct wrapper : Ops {
    explicit wrapper(std::unique_ptr<Ops> inner) : real(std::move(inner)) {}
    std::unique_ptr<Ops> real;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define FORWARD(result, name, parameters, ...)                                                     \
    result name parameters override {                                                              \
        return pass(#name, [&] { return real->name(__VA_ARGS__); });                               \
    }
// NOLINTEND(bugprone-macro-parentheses)

using std::size_t;
using bytes = std::span<const std::byte>;

// clang-format off
struct memory final : wrapper<memory_ops> {
    using wrapper::wrapper;
    FORWARD(size_t, capacity, (int d), d)
    FORWARD(void*, allocate, (space w, int d, size_t n), w, d, n)
    FORWARD(void, free, (typed_pointer p), p)
    FORWARD(pointer_info, locate, (const void* p), p)
    FORWARD(void, register_host, (typed_pointer p, size_t n), p, n)
    FORWARD(void, unregister_host, (typed_pointer p), p)
    FORWARD(void, prefetch, (typed_pointer p, size_t n, space to, stream_handle s), p, n, to, used(s))
    FORWARD(void, advise, (typed_pointer p, size_t n, advice a), p, n, a)
};

struct pool final : wrapper<pool_ops> {
    using wrapper::wrapper;
    FORWARD(void*, allocate_async, (stream_handle s, size_t n, unsigned p), used(s), n, p)
    FORWARD(void, free_async, (stream_handle s, void* p), used(s), p)
    FORWARD(size_t, pool_reserved, (int d), d)
    FORWARD(void, pool_trim, (int d), d)
};

struct virtual_memory final : wrapper<virtual_memory_ops> {
    using wrapper::wrapper;
    FORWARD(size_t, page_size, (int d), d)
    FORWARD(void*, reserve_addresses, (int d, size_t n), d, n)
    FORWARD(void, release_addresses, (typed_pointer p, size_t n), p, n)
    FORWARD(void, map, (typed_pointer p, size_t n), p, n)
    FORWARD(void, unmap, (typed_pointer p, size_t n), p, n)
};

/// On a back end with no capture, it pretends for the streams that `pretend_capture` names.
struct capture final : wrapper<capture_ops> {
    using wrapper::wrapper;
    bool is_capturing(stream_handle s) override {
        operation = "is_capturing";
        used(s);
        const bool pretended = locked([&](plan& p) { return p.capturing.contains(s.native); });
        return pretended || (real && pass("is_capturing", [&] { return real->is_capturing(s); }));
    }
    std::uint64_t capture_id(stream_handle s) override {
        return real ? pass("capture_id", [&] { return real->capture_id(used(s)); }) : 0;
    }
    FORWARD(void, on_graph_destroyed, (stream_handle s, callback f, void* a), used(s), f, a)
    FORWARD(void, begin_capture, (stream_handle s), used(s))
    FORWARD(void, launch_graph, (graph_handle g, stream_handle s), g, used(s))
    FORWARD(void, destroy_graph, (graph_handle g), g)
    void* end_capture(stream_handle s, bool keep) override {
        bool ended = false; // as in CUDA, a failure ends it too
        const auto anyway = gsl::finally([&] { if (!ended) real->end_capture(s, false); });
        return pass("end_capture", [&] { return ended = true, real->end_capture(used(s), keep); });
    }
};

struct kernels final : wrapper<kernel_ops> {
    using wrapper::wrapper;
    [[nodiscard]] form takes() const override { return real->takes(); }
    FORWARD(void, launch, (const kernel_launch& k, stream_handle s), k, used(s))
    FORWARD(void, submit, (const std::function<void(void*)>& f, stream_handle s), f, used(s))
    FORWARD(void, run_loop, (const std::function<bool()>& f, stream_handle s), f, used(s))
    FORWARD(void*, find_symbol, (const void* v, size_t n, runtime_lookup f, int d), v, n, f, d)
    FORWARD(std::string, unread_error, ())
};

struct streams final : wrapper<stream_ops> {
    using wrapper::wrapper;
    FORWARD(int, current_device, ())
    FORWARD(void, check_context, ())
    FORWARD(void, synchronize_device, (int d), d)
    FORWARD(void*, create_stream, (int d, int p, bool free), d, p, free)
    FORWARD(void, destroy_stream, (stream_handle s), s)
    FORWARD(void, synchronize_stream, (stream_handle s), used(s))
    FORWARD(bool, query_stream, (stream_handle s), used(s))
    FORWARD(void, enqueue, (stream_handle s, callback f, void* a), used(s), f, a)
    FORWARD(stream_info, identify, (void* native), used({native}).native)
    FORWARD(void*, create_event, (int d, bool timed), d, timed)
    FORWARD(void, destroy_event, (event_handle e), e)
    FORWARD(void, record_event, (event_handle e, stream_handle s), recorded(e, s), used(s))
    FORWARD(void, wait_event, (stream_handle s, event_handle e), used(s), awaited(e))
    FORWARD(void, synchronize_event, (event_handle e), awaited(e))
    FORWARD(bool, query_event, (event_handle e), e)
    FORWARD(double, elapsed_ms, (event_handle a, event_handle b), a, b)
};

struct copies final : wrapper<copy_ops> {
    using wrapper::wrapper;
    FORWARD(void, copy, (copy_kind k, typed_pointer d, typed_pointer f, size_t n, stream_handle s), seen(k), d, f, n, used(s))
    FORWARD(void, copy_strided, (std::byte* d, const std::byte* f, const shape& r, stream_handle s), d, f, r, used(s))
    FORWARD(void, fill, (typed_pointer d, const shape& r, bytes p, stream_handle s), d, r, p, used(s))
    FORWARD(void, load_kernels, (int d), d)
    FORWARD(bool, copy_2d, (typed_pointer d, typed_pointer f, size_t w, const axis& r, stream_handle s), d, f, w, r, used(s))
    FORWARD(void, copy_list, (std::span<const piece> p, std::byte* b, stream_handle s), p, b, used(s))
    FORWARD(void, copy_pieces, (std::span<const piece> p, const piece* t, std::byte* b, stream_handle s), p, t, b, used(s))

    static copy_kind seen(copy_kind kind) {
        the_plan().last_kind = static_cast<int>(kind);
        return kind;
    }
};
// clang-format on

} // namespace

namespace faults {

void install() {
    start_context();
    backend& real = driver();
    real.memory = std::make_unique<::memory>(std::move(real.memory));
    real.streams = std::make_unique<streams>(std::move(real.streams));
    real.copies = std::make_unique<copies>(std::move(real.copies));
    real.kernels = std::make_unique<kernels>(std::move(real.kernels));
    if (real.pool) real.pool = std::make_unique<pool>(std::move(real.pool));
    if (real.virtual_memory)
        real.virtual_memory = std::make_unique<virtual_memory>(std::move(real.virtual_memory));
    real.capture = std::make_unique<capture>(std::move(real.capture));
}

void fail_once(std::size_t nth, kind how, const std::string& name) {
    locked([&](plan& p) {
        p.countdown = nth;
        p.countdown_kind = how;
        p.countdown_name = name;
    });
}

void fail_always(const std::string& name, kind how) {
    locked([&](plan& p) { p.always[name] = how; });
}

void before_next(const std::string& name, std::function<void()> action) {
    locked([&](plan& p) { p.preludes[name] = std::move(action); });
}

bool disarm() {
    return locked([](plan& p) {
        p.countdown.reset();
        p.always.clear();
        return std::exchange(p.struck, false);
    });
}

void await_device() { synchronize_device(0); }
bool backend_can_allocate(std::size_t n) {
    memory_ops& real = *driver().memory;
    return fits_in_memory([&] {
        real.free({static_cast<std::byte*>(real.allocate(space::device, 0, n)), space::device});
    });
}
void remove_pool() { driver().pool.reset(); }

static const void* handle_of(const void* s) {
    return state_of(*static_cast<const stream*>(s))->handle().native;
}

void enqueue_unseen(const void* s, std::function<void()> work) {
    using task = std::function<void()>;
    const callback run = [](void* self) noexcept {
        (*std::unique_ptr<task>(static_cast<task*>(self)))();
    };
    driver().streams->enqueue(state_of(*static_cast<const stream*>(s))->handle(), run,
                              new task(std::move(work)));
}

void reserve(const void* s) {
    const void* const handle = handle_of(s);
    locked([&](plan& p) { p.reserved[handle] = std::this_thread::get_id(); });
}

void pretend_capture(const void* s, bool capturing) {
    const void* const handle = handle_of(s);
    locked([&](plan& p) {
        capturing ? void(p.capturing.insert(handle)) : void(p.capturing.erase(handle));
    });
}

std::vector<std::string> trespasses() {
    return locked([](plan& p) {
        p.reserved.clear();
        return std::exchange(p.trespasses, {});
    });
}

std::size_t calls(const std::string& name) {
    return locked([&](plan& p) { return p.calls[name]; });
}

std::size_t calls_from_host_functions() {
    return locked([](plan& p) { return p.from_host_functions; });
}

std::ptrdiff_t memory_outstanding() {
    return locked([](plan& p) {
        auto& n = p.successes;
        return n["allocate"] - n["free"] + n["allocate_async"] - n["free_async"] + n["map"] -
               n["unmap"] + n["reserve_addresses"] - n["release_addresses"] + n["register_host"] -
               n["unregister_host"];
    });
}

int last_copy_kind() { return the_plan().last_kind; }

} // namespace faults
