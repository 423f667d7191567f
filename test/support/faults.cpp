#include "support/faults.hpp"

#include "api/entry.hpp"

#include <map>
#include <optional>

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

template <class Call> status pass(const char* name, const Call& real) noexcept {
    constexpr std::array codes{outcome::failed, outcome::out_of_memory, outcome::device_fault,
                               outcome::unsupported};
    if (const auto prelude = locked([&](plan& p) { return p.preludes.extract(name); }))
        prelude.mapped()();
    if (const auto how = verdict(name))
        return {codes[static_cast<std::size_t>(*how)], name, "injected"};
    const status result = real();
    auto& p = the_plan();
    const std::scoped_lock held(p.mutex);
    if (result.ok()) ++p.successes[name];
    return result;
}

template <class Ops> struct wrapper : Ops {
    explicit wrapper(std::unique_ptr<Ops> inner) : real(std::move(inner)) {}
    std::unique_ptr<Ops> real;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define FORWARD(name, parameters, ...)                                                             \
    status name parameters noexcept override {                                                     \
        return pass(#name, [&] { return real->name(__VA_ARGS__); });                               \
    }
// NOLINTEND(bugprone-macro-parentheses)

using std::size_t;
using bytes = std::span<const std::byte>;

// clang-format off
struct memory final : wrapper<memory_ops> {
    using wrapper::wrapper;
    FORWARD(capacity, (int d, size_t& n), d, n)
    FORWARD(allocate, (space w, int d, size_t n, void*& out), w, d, n, out)
    FORWARD(free, (typed_pointer p), p)
    FORWARD(locate, (const void* p, pointer_info& out), p, out)
    FORWARD(register_host, (typed_pointer p, size_t n), p, n)
    FORWARD(unregister_host, (typed_pointer p), p)
    FORWARD(prefetch, (typed_pointer p, size_t n, space to, stream_handle s), p, n, to, s)
    FORWARD(advise, (typed_pointer p, size_t n, advice a), p, n, a)
};

struct pool final : wrapper<pool_ops> {
    using wrapper::wrapper;
    FORWARD(allocate_async, (stream_handle s, size_t n, void*& out), s, n, out)
    FORWARD(free_async, (stream_handle s, void* p), s, p)
    FORWARD(pool_reserved, (int d, size_t& n), d, n)
    FORWARD(pool_trim, (int d), d)
};

struct virtual_memory final : wrapper<virtual_memory_ops> {
    using wrapper::wrapper;
    FORWARD(page_size, (int d, size_t& n), d, n)
    FORWARD(reserve_addresses, (int d, size_t n, void*& out), d, n, out)
    FORWARD(release_addresses, (typed_pointer p, size_t n), p, n)
    FORWARD(map, (typed_pointer p, size_t n), p, n)
    FORWARD(unmap, (typed_pointer p, size_t n), p, n)
};

struct capture final : wrapper<capture_ops> {
    using wrapper::wrapper;
    FORWARD(is_capturing, (stream_handle s, bool& yes), s, yes)
    FORWARD(capture_id, (stream_handle s, std::uint64_t& id), s, id)
    FORWARD(on_graph_destroyed, (stream_handle s, callback f, void* a), s, f, a)
};

struct streams final : wrapper<stream_ops> {
    using wrapper::wrapper;
    FORWARD(check_context, ())
    FORWARD(current_device, (int& d), d)
    FORWARD(synchronize_device, (int d), d)
    FORWARD(create_stream, (int d, int p, bool free, void*& out), d, p, free, out)
    FORWARD(destroy_stream, (stream_handle s), s)
    FORWARD(synchronize_stream, (stream_handle s), s)
    FORWARD(query_stream, (stream_handle s, bool& idle), s, idle)
    FORWARD(enqueue, (stream_handle s, callback f, void* a), s, f, a)
    FORWARD(create_event, (int d, bool timed, void*& out), d, timed, out)
    FORWARD(destroy_event, (event_handle e), e)
    FORWARD(record_event, (event_handle e, stream_handle s), e, s)
    FORWARD(wait_event, (stream_handle s, event_handle e), s, e)
    FORWARD(synchronize_event, (event_handle e), e)
    FORWARD(query_event, (event_handle e, bool& done), e, done)
    FORWARD(elapsed, (event_handle a, event_handle b, double& ms), a, b, ms)
    FORWARD(identify, (void* native, identity& out), native, out)
};

struct copies final : wrapper<copy_ops> {
    using wrapper::wrapper;
    FORWARD(copy, (copy_kind k, typed_pointer d, typed_pointer f, size_t n, stream_handle s), seen(k), d, f, n, s)
    FORWARD(copy_strided, (std::byte* d, const std::byte* f, const shape& r, stream_handle s), d, f, r, s)
    FORWARD(fill, (typed_pointer d, const shape& r, bytes p, stream_handle s), d, r, p, s)
    FORWARD(load_kernels, (int d), d)
    FORWARD(copy_2d, (typed_pointer d, typed_pointer f, size_t w, const axis& r, stream_handle s), d, f, w, r, s)
    FORWARD(copy_list, (std::span<const piece> p, std::byte* b, stream_handle s), p, b, s)
    FORWARD(copy_pieces, (std::span<const piece> p, const piece* t, std::byte* b, stream_handle s), p, t, b, s)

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
    if (real.pool) real.pool = std::make_unique<pool>(std::move(real.pool));
    if (real.virtual_memory)
        real.virtual_memory = std::make_unique<virtual_memory>(std::move(real.virtual_memory));
    if (real.capture) real.capture = std::make_unique<capture>(std::move(real.capture));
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
void remove_pool() { driver().pool.reset(); }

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
