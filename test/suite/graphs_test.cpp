// Graphs: ferry's own, and those that the user captures. No test here synchronises by hand.

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("graphs" * doctest::skip(!has_graphs()));

namespace {

struct own_graph : ferry::graph {
    own_graph(const ferry::stream& s, const std::function<void()>& work) : graph(s.capture(work)) {}
};

/// HIP does not say when a graph is gone, and its waits invalidate a capture.
template <class Graph> void skip_if_raw_on_hip() {
    if (on_hip() && std::same_as<Graph, raw_graph>)
        throw std::runtime_error("hip does not support this in a capture that ferry did not begin");
}

/// The driver tells of a graph's end in its own time.
bool all_goes_back() {
    for (int i = 0; i < 200; ++i) {
        ferry::trim();
        if (reserved(ferry::space::device) + reserved(ferry::space::pinned) == 0) return true;
        std::this_thread::sleep_for(10ms);
    }
    return false;
}

} // namespace

TYPE_TO_STRING_AS("own", own_graph);
TYPE_TO_STRING_AS("raw", raw_graph);

TEST_CASE_TEMPLATE("a pinned owner waits for each launch of a graph", Graph, own_graph, raw_graph) {
    if (!in_own_process()) return; // an earlier graph's frees would hold up every launch
    const ferry::stream s = free_stream();
    const ferry::stream side = free_stream();
    ferry::device_span<int> d(1, s);
    ferry::pinned_span<int> residual(1);
    ferry::pinned_span<int> by_side(1);
    const Graph step(s, [&] {
        add_tracked(d, 1, s);
        ferry::copy(residual, d, s);
        side.wait(s);
        ferry::copy(by_side, d, side);
        s.wait(side);
    });
    CHECK(residual[0] == 0);
    for (int i = 1; i <= 3; ++i) {
        hold held(s);
        step.launch(s);
        held.release_soon();
        CHECK((i == 1 ? residual[0] : i == 2 ? by_side[0] : d.read(0)) == i);
    }
}

TEST_CASE("a graph launches on any stream or on none, and an owner waits for nothing later") {
    if (!in_own_process()) return;
    ferry::pinned_span<int> p(4);
    const ferry::stream other = free_stream();
    const ferry::graph g = [&] {
        const ferry::stream gone;
        return gone.capture([&] { add_tracked(p, 1, gone); });
    }();
    g.launch();
    CHECK(p.unsynchronized()[0] == 1);
    hold before(other);
    g.launch(other);
    const hold after(other);
    before.release_soon();
    CHECK(p[0] == 2);
    CHECK_FALSE(other.done());
}

TEST_CASE("a graph's launches run in their order, whatever their streams") {
    if (!in_own_process({"FERRY_CHECK=1"})) return;
    const ferry::stream a = free_stream();
    const ferry::stream b = free_stream();
    ferry::pinned_span<int> p(1);
    const ferry::graph g = a.capture([&] { add_tracked(p, 1, a); });
    hold held(a);
    g.launch(a);
    g.launch(b);
    held.release_soon();
    b.synchronize();
    CHECK(p.unsynchronized()[0] == 2);
}

TEST_CASE("a graph may be destroyed in flight, and its temporaries last until it is done") {
    if (!in_own_process()) return;
    {
        const ferry::stream s = free_stream();
        const ferry::stream other = free_stream();
        ferry::pinned_span<int> out(100, s);
        ferry::graph g =
            s.capture([&] { ferry::copy(out, ferry::pinned_span<int>(100, 5, s), s); });
        hold held(other);
        g.launch(other);
        g = {};
        CHECK_FALSE(g);
        CHECK_FALSE(other.done());
        s.synchronize();
        const ferry::pinned_span<int> next(100, 9, s);
        held.release();
        CHECK(all_equal(out, 5));
    }
    CHECK(all_goes_back());
}

TEST_CASE("a launch comes after the initialisation of a span whose owner is gone") {
    if (!in_own_process()) return;
    const ferry::stream s = free_stream();
    ferry::pinned_span<int> out(64);
    hold held(s);
    const ferry::graph g = [&] {
        const ferry::device_span<int> weights(64, 5, s);
        return s.capture([&] { ferry::copy(out, weights, s); });
    }();
    held.release_soon();
    SUBCASE("on another stream") { g.launch(free_stream()); }
    SUBCASE("with none") { g.launch(); }
    CHECK(all_equal(out, 5));
}

TEST_CASE("done_on in the user's capture leaves the graph's launches declared") {
    if (!in_own_process()) return;
    const ferry::stream s = free_stream();
    ferry::pinned_span<int> p(1);
    const raw_graph g(s, [&] {
        launch_add(p.on(s), 1, s);
        p.done_on(s);
    });
    hold held(s);
    g.launch(s);
    held.release_soon();
    CHECK(p[0] == 1);
}

TEST_CASE("another thread's call on the capturing stream runs after the capture") {
    const ferry::stream s = free_stream();
    ferry::pinned_span<int> p(1);
    std::future<int> theirs;
    const ferry::graph g = s.capture([&] {
        theirs = std::async(std::launch::async,
                            [&] { return ferry::device_span<int>(1, 7, s).read(0, s); });
        CHECK(theirs.wait_for(100ms) == std::future_status::timeout);
        add_tracked(p, 1, s);
    });
    CHECK(theirs.get() == 7);
    g.launch(s);
    CHECK(p[0] == 1);
}

TEST_CASE("a resize beside a capture on the span's own stream is no part of the graph") {
    const ferry::stream s = free_stream();
    ferry::device_span<int> d(4, 1, s);
    const ferry::graph g = s.capture([&] { d.resize(1000); });
    d.resize(100'000);
    CHECK_NOTHROW(g.launch(s));
    CHECK(d.read(3) == 1);
}

TEST_CASE_TEMPLATE("the temporaries of a capture share memory", Graph, own_graph, raw_graph) {
    if (!in_own_process()) return;
    const ferry::stream s = free_stream();
    const std::size_t n = (on_cuda() ? 64 * MiB : 64 * KiB) / sizeof(int);
    ferry::pinned_span<int> out(1);
    {
        const Graph network(s, [&] {
            ferry::device_span<int> last(n, s);
            for (int layer = 0; layer < 64; ++layer) {
                ferry::device_span<int> next(n, ferry::no_init, s);
                launch_copy(next.on(s), last.read_on(s), s);
                add_tracked(next, 1, s);
                last = std::move(next);
            }
            ferry::copy(out, last.last(1), s);
        });
        ferry::trim();
        CHECK(ferry::stats(ferry::space::device).peak_reserved == 2 * n * sizeof(int));
        const ferry::device_span<int> bystander(n, 7, s);
        for (int i = 0; i < 2; ++i) {
            network.launch(s);
            CHECK(out[0] == 64);
        }
        CHECK(all_equal(contents(bystander), 7));
    }
    out.reset();
    CHECK(all_goes_back());
}

TEST_CASE("an event that a capture has recorded is never handed to other work") {
    if (!in_own_process()) return;
    faults::install();
    const ferry::stream s = free_stream();
    const ferry::graph g = s.capture([&] {
        const std::size_t before = faults::calls("destroy_event");
        (void)s.record();
        CHECK(faults::calls("destroy_event") == before + 1);
        ferry::device_span<int>(1, ferry::no_init, s).reset();
        CHECK(faults::calls("destroy_event") == before + 2);
    });
}

TEST_CASE("what is written outside a graph is never lost to one of its temporaries") {
    const ferry::stream s = free_stream();
    const std::vector<int> sevens(100, 7);
    ferry::pinned_span<int> out(100);
    ferry::device_span<int> late;
    ferry::graph g = s.capture([&] {
        {
            ferry::device_span<int> table(100, ferry::no_init, s);
            ferry::copy(table, sevens);
            ferry::copy(out, table, s);
        }
        ferry::device_span<int>(100, 1, s).reset();
        late = ferry::device_span<int>(100, ferry::no_init, s);
    });
    CHECK_REFUSED(capture, "inputs before the capture", ferry::copy(late, sevens, s));
    CHECK_REFUSED(capture, "made at graphs_test.cpp:", late.on(s));
    SUBCASE("it runs") {
        for (int i = 0; i < 2; ++i) g.launch(s);
        CHECK(all_equal(out, 7));
    }
    SUBCASE("it is gone") {
        g = {};
        ferry::trim();
    }
    ferry::copy(late, sevens, s);
    CHECK(all_equal(contents(late), 7));
}

TEST_CASE_TEMPLATE("a temporary that another stream or the host reads is not reused in its capture",
                   Graph, own_graph, raw_graph) {
    const ferry::stream s = free_stream();
    const ferry::stream side = free_stream();
    ferry::pinned_span<int> out(2);
    const Graph g(s, [&] {
        ferry::device_span<int> forked(1, 1, s);
        const int* const address = forked.data();
        side.wait(s);
        ferry::copy(out.first(1), forked, side);
        forked.reset();
        ferry::device_span<int> next(1, 9, s);
        CHECK(next.data() != address);
        ferry::copy(next, ferry::pinned_span<int>(1, 2, s), s);
        ferry::pinned_span<int>(1, 8, s).reset();
        ferry::copy(out.last(1), next, s);
        s.wait(side);
    });
    g.launch(s);
    CHECK(contents(out) == std::vector{1, 2});
}

TEST_CASE("a capture's other stream comes after the last owner of a temporary's memory") {
    const ferry::stream s = free_stream();
    const ferry::stream side = free_stream();
    ferry::pinned_span<int> out(1);
    // If `side` did not wait for the copy, nothing would join that to the end of the capture.
    const ferry::graph g = side.capture([&] {
        s.wait(side);
        {
            const ferry::device_span<int> first(MiB, 1, s);
            ferry::copy(out, first.last(1), s);
        }
        ferry::device_span<int> second(MiB, ferry::no_init, s);
        ferry::fill(second, 2, side);
    });
    g.launch();
    CHECK(out[0] == 1);
}

TEST_CASE("an exception ends the capture, and leaves its streams usable") {
    const ferry::stream s;
    const ferry::stream side;
    ferry::device_span<int> d(4, 1, s);
    const auto work = [&](bool throws) {
        const ferry::device_span<int> temporary(4, s);
        side.wait(s);
        ferry::fill(d, 2, side);
        if (throws) throw std::logic_error("mine");
    };
    CHECK_THROWS_AS((void)s.capture([&] { work(true); }), std::logic_error);
    CHECK_REFUSED(capture, "s.wait(that_stream)", s.capture([&] { work(false); }));
    add_tracked(d, 1, side);
    s.wait(side);
    s.capture([&] { add_tracked(d, 1, s); }).launch(s);
    CHECK(all_equal(contents(d), 3));
}

TEST_CASE("a graph that cannot be made or launched says why") {
    const ferry::stream s;
    ferry::device_span<int> d(4, s);
    d.label("x");
    const ferry::graph g = s.capture([&] { ferry::fill(d, 1, s); });
    CHECK_REFUSED(misuse, "empty", ferry::graph().launch(s));
    CHECK_REFUSED(capture, "default stream", ferry::stream::borrow(nullptr).capture([] {}));
    s.capture([&] {
         CHECK_REFUSED(capture, "second capture", s.capture([] {}));
         CHECK_REFUSED(capture, "still valid", g.launch(s));
     }).launch(s);
    if (has_two_devices()) CHECK_REFUSED(misuse, "device 0", g.launch(free_stream(1)));
    d.resize(100'000, s);
    CHECK_REFUSED(misuse, "\"x\" (device)", g.launch(s));
}

TEST_CASE("a graph notices that memory which it cannot keep is gone" *
          doctest::skip(!has_extensions())) {
    const ferry::stream s = free_stream();
    ferry::device_span<int, ferry::growable_allocator<int>> d(4);
    const ferry::graph g = s.capture([&] { ferry::fill(d, 1, s); });
    d.resize(1);
    d.shrink_to_fit();
    CHECK_REFUSED(misuse, "has shrunk", g.launch(s));
    CHECK_REFUSED(misuse, "which is gone", s.capture([&] {
        ferry::fill(d, 1, s);
        d.reset();
    }));
    CHECK_REFUSED(misuse, "which is gone", g.launch(s));
}

TEST_CASE("in a capture, an owner waits for its stream's earlier work and not for the device") {
    if (!in_own_process()) return;
    const ferry::stream s;
    const ferry::stream unrelated = free_stream();
    ferry::pinned_span<int> p(4);
    p.on(); // the default stream, which this capture forbids
    const hold long_kernel(unrelated);
    hold held(s);
    launch_add(p.on(s), 1, s);
    held.release_soon();
    (void)s.capture([&] { CHECK(p[0] + p[1] == 2); });
    CHECK_FALSE(unrelated.done());
}

TEST_CASE("no other thread's call disturbs a capture, even on shared spans or with no stream") {
    const ferry::stream s; // a blocking one, which forbids the default stream
    ferry::pinned_span<int> weights(64, 3);
    const auto view = weights.read_on(s);
    ferry::device_span<int> d(64, s);
    std::mutex mutex;
    std::vector<ferry::pinned_span<int>> handed_over;
    std::atomic<bool> over = false;
    const auto in_a_loop = [&](auto right) {
        return std::async(std::launch::async, [&over, right] {
            std::size_t wrong = 0;
            while (!over) wrong += right() ? 0 : 1;
            return wrong;
        });
    };
    std::array others{in_a_loop([&] { return std::as_const(weights)[5] == 3; }),
                      in_a_loop([&] { return s.synchronize(), true; }), in_a_loop([&] {
                          return ferry::to_device(std::as_const(weights)).read(1) == 3;
                      }),
                      in_a_loop([&] {
                          const std::scoped_lock held(mutex);
                          handed_over.clear();
                          return true;
                      })};
    std::size_t spoiled = 0;
    for (const auto end = std::chrono::steady_clock::now() + 1s;
         std::chrono::steady_clock::now() < end;) {
        try {
            std::unique_lock held(mutex);
            handed_over.emplace_back(4, s);
            held.unlock();
            s.capture([&] { launch_copy(d.on(s), view, s); }).launch(s);
        } catch (const ferry::error&) {
            ++spoiled;
        }
    }
    over = true;
    CHECK(spoiled == 0);
    for (auto& wrong : others) CHECK(wrong.get() == 0);
    CHECK(all_equal(contents(d), 3));
}

TEST_CASE("a capture does not begin between another thread's question and its call") {
    if (!in_own_process()) return;
    faults::install();
    const ferry::stream s = free_stream();
    ferry::pinned_span<int> shared(4);
    shared.on(s);
    std::promise<void> asked;
    faults::before_next("query_stream", [&] {
        asked.set_value();
        std::this_thread::sleep_for(100ms);
    });
    auto reader = std::async(std::launch::async, [&] { return std::as_const(shared)[0]; });
    asked.get_future().wait();
    CHECK_NOTHROW((void)s.capture([&] { CHECK(reader.get() == 0); }));
}

TEST_CASE_TEMPLATE("an upload, a batch, a strided copy, a fill and temporary spans replay", Graph,
                   own_graph, raw_graph) {
    const ferry::stream s;
    const ferry::stream side;
    constexpr int n = 400;
    ferry::pinned_span<int> source(n);
    ferry::pinned_span<int> out(2 * n);
    ferry::device_span<int> d(n, s);
    const Graph g(s, [&] {
        ferry::device_span<int> reversed(n, s);
        ferry::pinned_span<int> relay(n, s);
        ferry::batch b;
        for (int i = 0; i < n; ++i) b.add(reversed.subspan(i, 1), d.subspan(n - 1 - i, 1));
        side.wait(s);
        ferry::fill(out, -1, side);
        ferry::copy(relay, source, s);
        ferry::copy(d, relay, s);
        ferry::copy(b, s);
        launch_add(reversed.on(s), 1, s);
        s.wait(side);
        ferry::copy(ferry::as_grid(out, {n}, {2}), reversed, s);
    });
    ferry::trim();
    const ferry::device_span<int> bystander(n, 7, s);
    const ferry::pinned_span<int> pinned_bystander(n, 7, s);
    for (const int first : {10, 2000}) {
        std::iota(source.begin(), source.end(), first);
        g.launch(s);
        CHECK(out[0] == first + n);
        CHECK(out[1] == -1);
        CHECK(out[2 * n - 2] == first + 1);
    }
    CHECK(all_equal(contents(bystander), 7));
    CHECK(all_equal(pinned_bystander, 7));
}

TEST_CASE_TEMPLATE("a span made during a capture is freed when both it and the graph are gone",
                   Graph, own_graph, raw_graph) {
    if (!in_own_process()) return;
    const ferry::stream s;
    ferry::device_span<int> escaped;
    {
        const Graph g(s, [&] {
            const ferry::device_span<int> temporary(MiB, 3, s);
            escaped = temporary.clone(s);
        });
        ferry::trim();
        CHECK(reserved(ferry::space::device) >= 8 * MiB);
        g.launch(s);
    }
    CHECK(escaped.read(MiB - 1) == 3);
    escaped.reset();
    CHECK(all_goes_back());
}

TEST_CASE_TEMPLATE("what cannot be captured throws, and the capture stays valid", Graph, own_graph,
                   raw_graph) {
    const ferry::stream s;
    ferry::device_span<int> d(4, s);
    std::vector<int> v(4);
    ferry::batch with_plain;
    with_plain.add(d, v);
    const Graph g(s, [&] {
        CHECK_REFUSED(capture, "plain host memory", ferry::copy(d, v, s));
        CHECK_REFUSED(capture, "plain host memory", ferry::copy(with_plain, s));
        CHECK_REFUSED(capture, "default stream", ferry::fill(d, 1));
        CHECK_REFUSED(capture, "still valid", s.synchronize());
        CHECK_REFUSED(capture, "still valid", s.done());
        CHECK_REFUSED(capture, "still valid", s.record().synchronize());
        CHECK_REFUSED(capture, "host function", s.enqueue([] {}));
        CHECK_REFUSED(capture, "reserve()", d.resize(1000, s));
        ferry::fill(d, 6, s);
    });
    g.launch(s);
    CHECK(all_equal(contents(d), 6));
}

TEST_CASE_TEMPLATE("spans are made and freed during a capture, on this thread and another", Graph,
                   own_graph, raw_graph) {
    if (on_hip()) throw std::runtime_error("hip does not support a free beside a capture");
    const ferry::stream s;
    ferry::device_span<int> d(4, s);
    ferry::device_span<int> older(4, s);
    ferry::device_span<char> older_and_large(on_cuda() ? GiB : MiB, ferry::no_init, s);
    ferry::pinned_span<int> older_pinned(4, s);
    const auto churn = [] {
        const ferry::stream mine = free_stream();
        const ferry::device_span<int> plain(100, 1);
        const ferry::pinned_span<int> pinned(2 * MiB);
        const ferry::managed_span<int> managed(has_managed() ? 100 : 0);
        if (has_extensions()) ferry::device_span<int, ferry::growable_allocator<int>>(100).reset();
        const auto pooled = ferry::to_device(counting(MiB), mine);
        CHECK(pooled.read(5, mine) == 6);
        CHECK(in_use(ferry::space::device) > 0);
    };
    const Graph g(s, [&] {
        std::thread(churn).join();
        churn();
        older.reset();
        older_and_large.reset();
        older_pinned.reset();
        ferry::trim();
        ferry::fill(d, 6, s);
    });
    g.launch(s);
    CHECK(all_equal(contents(d), 6));
}

TEST_CASE_TEMPLATE("an owner waits for work from before its stream began to capture", Graph,
                   own_graph, raw_graph) {
    skip_if_raw_on_hip<Graph>();
    // An earlier test's graph may still be freeing memory, which would hold up every launch.
    if (!in_own_process()) return;
    const ferry::stream s;
    ferry::pinned_span<int> p(4);
    hold held(s);
    launch_add(p.on(s), 1, s);
    const Graph g(s, [&] {
        held.release_soon();
        CHECK(p[0] == 1);
        ferry::fill(p, 2, s);
    });
    g.launch(s);
    CHECK(p[0] == 2);
}

TEST_CASE_TEMPLATE("a capture's other streams come after a span's initialisation", Graph, own_graph,
                   raw_graph) {
    const ferry::stream s;
    const ferry::stream side;
    ferry::pinned_span<int> out(1);
    const Graph g(s, [&] {
        ferry::fill(out, 0, s);
        side.wait(s);
        const ferry::device_span<int> slow(64 * MiB, s);
        ferry::device_span<int> temporary(1, 5, s);
        launch_add(temporary.on(side), 1, side);
        ferry::copy(out, temporary, side);
        s.wait(side);
    });
    for (int replay = 0; replay < 3; ++replay) {
        g.launch(s);
        CHECK(out[0] == 6);
    }
}

TEST_CASE_TEMPLATE("a replay never reaches the next owner of an older span's memory", Graph,
                   own_graph, raw_graph) {
    skip_if_raw_on_hip<Graph>();
    if (!in_own_process()) return;
    const ferry::stream s;
    {
        ferry::device_span<int> filled(100, s);
        ferry::device_span<int> declared(100, s);
        ferry::pinned_span<int> pinned(100, s);
        ferry::device_span<int> unpooled(100);
        const Graph g(s, [&] {
            ferry::fill(filled, 1, s);
            launch_add(declared.on(s), 1, s);
            ferry::copy(pinned, unpooled, s);
            pinned.reset();
        });
        const Graph second(s, [&] { ferry::fill(filled.first(50), 2, s); });
        filled.reset();
        declared.reset();
        unpooled.reset();
        CHECK(in_use(ferry::space::device) == 0);
        const ferry::device_span<int> a(100, 7, s);
        const ferry::device_span<int> b(100, 7, s);
        const ferry::device_span<int> c(100, 8);
        const ferry::pinned_span<int> p(100, 7, s);
        g.launch(s);
        second.launch(s);
        CHECK(all_equal(contents(a), 7));
        CHECK(all_equal(contents(b), 7));
        CHECK(all_equal(p, 7));
    }
    CHECK(all_goes_back());
}
