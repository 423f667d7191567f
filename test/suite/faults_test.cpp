// What happens when the back end or the system refuses.

#include <pthread.h>

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("faults");

namespace {

/// What the programs read. It must be intact after any failure.
struct inputs {
    std::vector<int> plain = counting(300'000);
    ferry::device_span<int> device = ferry::to_device(plain);
    ferry::pinned_span<int> pinned{100, 4};

    [[nodiscard]] bool intact() const {
        return plain == counting(300'000) && contents(device) == plain && all_equal(pinned, 4);
    }
};

/// Each gives true if its own results were right.
using program = bool (*)(inputs&);

bool round_trip(inputs& in) {
    const ferry::stream s;
    const auto whole = ferry::to_device(in.plain, s);
    const auto part = ferry::to_device(std::span(in.plain).first(30'000), s);
    return std::ranges::equal(ferry::to_host(whole, s), in.plain) && part.read(29'999) == 30'000;
}

bool two_streams(inputs& in) {
    const ferry::stream a = free_stream();
    const ferry::stream b = free_stream();
    ferry::pinned_span<int> out(100, b);
    {
        ferry::device_span<int> d(100, a);
        ferry::copy(d, in.pinned, a);
        b.wait(a);
        launch_add(d.on(b), 1, b);
        ferry::copy(out, d, b);
    }
    const ferry::device_span<int> next(100, 9, a);
    return all_equal(out.view(), 5);
}

template <class Owner> bool resizing(inputs& in) {
    const ferry::stream s;
    Owner x(100, s);
    ferry::copy(x, in.pinned, s);
    try {
        x.resize(MiB, 1, s);
    } catch (const std::exception&) {
        CHECK(contents(x) == std::vector(100, 4));
        throw;
    }
    x.resize(101);
    x.shrink_to_fit();
    return x.read(99) + x.read(100) == 5;
}

bool shapes(inputs& in) {
    const ferry::stream s;
    ferry::device_grid<int, 2> g({200, 3}, ferry::padded, s);
    ferry::device_span<int> d(200, ferry::no_init);
    std::vector<int> back(200);
    ferry::batch b;
    for (int i = 0; i < 200; ++i) b.add(d.subspan(i, 1), std::span(in.plain).subspan(i, 1));
    b.add(back, in.device.first(200));
    ferry::copy(b, s);
    ferry::copy(g.slice(ferry::all, 2), d, s);
    return contents(g.slice(ferry::all, 2)) == counting(200) && back == counting(200);
}

bool pinning(inputs& in) {
    const ferry::stream s;
    std::vector<int> v(300'000);
    const auto guard = ferry::pin(v);
    const ferry::pinned_span<int> large(2 * MiB);
    ferry::managed_span<int> m(100, 1, s);
    ferry::prefetch(m, ferry::space::host, s);
    ferry::copy(guard.view(), in.device, s);
    guard.wait();
    return v == in.plain && m[0] == 1;
}

bool graphs(inputs& in) {
    const ferry::stream s;
    ferry::pinned_span<int> out(100, s);
    const ferry::graph g = s.capture([&] {
        ferry::device_span<int> d(100, s);
        ferry::copy(d, in.pinned, s);
        add_tracked(d, 1, s);
        ferry::copy(out, d, s);
    });
    g.launch(s);
    return all_equal(out.view(), 5);
}

/// Makes thread creation fail for a scope, by asking for impossible stacks.
class no_new_threads {
public:
    no_new_threads() {
        pthread_getattr_default_np(&usual_);
        pthread_attr_t impossible;
        pthread_attr_init(&impossible);
        pthread_attr_setstacksize(&impossible, std::size_t{1} << 50);
        pthread_setattr_default_np(&impossible);
    }
    no_new_threads(const no_new_threads&) = delete;
    no_new_threads& operator=(const no_new_threads&) = delete;
    ~no_new_threads() { pthread_setattr_default_np(&usual_); }

private:
    pthread_attr_t usual_{};
};

} // namespace

TEST_CASE("whichever call fails, the error is clear and nothing is lost") {
    if (!in_own_process()) return;
    faults::install();
    inputs in;
    ferry::trim();
    const std::ptrdiff_t held = faults::memory_outstanding();
    const std::size_t device_bytes = in_use(ferry::space::device);
    using growable = ferry::device_span<int, ferry::growable_allocator<int>>;
    int number = 0;
    for (const program run : {round_trip, two_streams, resizing<ferry::device_span<int>>,
                              resizing<growable>, shapes, pinning, graphs}) {
        ++number;
        if (!has_extensions() && (run == resizing<growable> || run == pinning)) continue;
        if (!has_graphs() && run == graphs) continue;
        bool struck = true;
        for (std::size_t nth = 0; struck; ++nth) {
            CAPTURE(number);
            CAPTURE(nth);
            const bool as_out_of_memory = nth % 2 == 1;
            faults::fail_once(nth / 2, as_out_of_memory ? faults::kind::out_of_memory
                                                        : faults::kind::failure);
            try {
                CHECK(run(in));
            } catch (const ferry::error& e) {
                CHECK_SAYS(e.what(), " failed: injected");
                CHECK_FALSE(std::string(e.what()).starts_with("ferry:")); // it has a file and line
            } catch (const ferry::out_of_memory& e) {
                CHECK_SAYS(e.what(), "out of");
            }
            struck = faults::disarm();
            REQUIRE(in.intact());
            ferry::trim();
            REQUIRE(faults::memory_outstanding() == held);
            REQUIRE(in_use(ferry::space::device) == device_bytes);
        }
    }
}

TEST_CASE("with pinned memory refused, staging falls back to the driver's copy") {
    if (!in_own_process()) return;
    faults::install();
    const std::vector<int> values = counting(2 * MiB);
    ferry::device_span<int> d(values.size());
    faults::fail_always("allocate", faults::kind::out_of_memory);
    faults::fail_always("register_host", faults::kind::failure);
    ferry::copy(d, values);
    ferry::copy(d.first(40'000), std::span(values).first(40'000));
    ferry::copy(ferry::as_grid(d, {100}, {3}), ferry::as_grid(values, {100}, {3}));
    CHECK(contents(d) == values);
    CHECK(reserved(ferry::space::pinned) == 0);
}

TEST_CASE("when no thread can start, the caller copies alone" *
          doctest::skip(under_sanitizer() || !has_extensions())) {
    if (!in_own_process()) return;
    const std::vector<int> values = counting(4 * MiB);
    ferry::device_span<int> d(values.size(), ferry::no_init);
    const no_new_threads scope;
    CHECK(std::ranges::equal(ferry::to_host(values), values));
    if (on_cpu()) { // its streams are threads
        CHECK_REFUSED(backend, "thread could not start", ferry::copy(d, values));
    } else {
        ferry::copy(d, values);
        CHECK(contents(d) == values);
    }
}

TEST_CASE("after a device fault, spans unwind and calls say so" *
          doctest::skip(!has_extensions())) {
    if (!in_own_process()) return;
    faults::install();
    const auto work = [] {
        const ferry::stream s;
        ferry::device_span<int> pooled(100, s);
        ferry::pinned_span<int> pinned(100, s);
        const ferry::device_span<int, ferry::growable_allocator<int>> growable(100);
        ferry::copy(pinned, pooled, s);
        s.synchronize();
        ferry::copy(pinned, pooled, s);
        for (const char* name :
             {"allocate", "allocate_async", "pool_reserved", "query_event", "record_event",
              "query_stream", "synchronize_event", "synchronize_stream"}) {
            faults::fail_always(name, faults::kind::device_fault);
        }
        CHECK_REFUSED(device_fault, "faulted", ferry::device_span<int>(MiB));
        CHECK_REFUSED(device_fault, "faulted", ferry::device_span<int>(MiB, s));
        return pinned[0];
    };
    CHECK_REFUSED(device_fault, "FERRY_SYNC=1", work());
}

TEST_CASE("a copy that was queued but could not be tracked is over when the error comes") {
    if (!in_own_process()) return;
    faults::install();
    const ferry::stream s = free_stream();
    const ferry::device_span<int> d(100, 1);
    ferry::pinned_span<int> out(100);
    hold held(s);
    const std::jthread releaser(
        [&, waits = faults::calls("synchronize_stream")](const std::stop_token& over) {
            while (faults::calls("synchronize_stream") == waits && !over.stop_requested())
                std::this_thread::yield();
            held.release();
        });
    faults::fail_once(0, faults::kind::failure, "record_event");
    CHECK_REFUSED(backend, "record_event", ferry::copy(out, d, s));
    CHECK(all_equal(out, 1));
}
