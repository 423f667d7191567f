#include <cuda_runtime_api.h>

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("capture" * doctest::skip(!on_cuda()));

namespace {

class graph {
public:
    /// Captures in the strictest mode, and requires that the capture stayed valid.
    template <class Work> graph(cudaStream_t s, const Work& work) : stream_(s) {
        REQUIRE(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal) == cudaSuccess);
        CHECK_NOTHROW(work());
        cudaGraph_t recorded = nullptr;
        REQUIRE(cudaStreamEndCapture(s, &recorded) == cudaSuccess);
        REQUIRE(cudaGraphInstantiate(&runnable_, recorded) == cudaSuccess);
        cudaGraphDestroy(recorded);
    }
    graph(const graph&) = delete;
    graph& operator=(const graph&) = delete;
    ~graph() { cudaGraphExecDestroy(runnable_); }

    void replay() const {
        REQUIRE(cudaGraphLaunch(runnable_, stream_) == cudaSuccess);
        REQUIRE(cudaStreamSynchronize(stream_) == cudaSuccess);
    }

private:
    cudaStream_t stream_;
    cudaGraphExec_t runnable_ = nullptr;
};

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

TEST_CASE("an upload, a batch, a strided copy, a fill and temporary spans replay") {
    const ferry::stream s;
    const ferry::stream side;
    constexpr int n = 400;
    ferry::pinned_span<int> source(n);
    ferry::pinned_span<int> out(2 * n);
    ferry::device_span<int> d(n, s);
    const graph g(s, [&] {
        ferry::device_span<int> reversed(n, s);
        ferry::pinned_span<int> relay(n, s);
        ferry::batch b;
        for (int i = 0; i < n; ++i) b.add(reversed.subspan(i, 1), d.subspan(n - 1 - i, 1));
        side.wait(s);
        ferry::fill(out, -1, side);
        ferry::copy(relay, source, s);
        ferry::copy(d, relay, s.native());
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
        g.replay();
        CHECK(out[0] == first + n);
        CHECK(out[1] == -1);
        CHECK(out[2 * n - 2] == first + 1);
    }
    CHECK(all_equal(contents(bystander), 7));
    CHECK(all_equal(pinned_bystander, 7));
}

TEST_CASE("a span made during a capture is freed when both it and the graph are gone") {
    if (!in_own_process()) return;
    const ferry::stream s;
    ferry::device_span<int> escaped;
    {
        const graph g(s, [&] {
            const ferry::device_span<int> temporary(MiB, 3, s);
            escaped = temporary.clone(s);
        });
        ferry::trim();
        CHECK(reserved(ferry::space::device) == 8 * MiB);
        g.replay();
    }
    CHECK(escaped.read(MiB - 1) == 3);
    escaped.reset();
    CHECK(all_goes_back());
}

TEST_CASE("a span made in a capture stays declared on a later stream that is destroyed") {
    const ferry::stream s = free_stream();
    ferry::device_span<int> x;
    (void)graph(s, [&] { x = ferry::device_span<int>(100, s); });
    std::this_thread::sleep_for(100ms); // for the driver to tell of the graph's end
    const int* const address = x.data();
    std::optional<hold> held;
    {
        const ferry::stream later = free_stream();
        x.on(later);
        x.wait();
        held.emplace(later); // as a kernel on the kept pointer would
    }
    x.reset();
    CHECK(ferry::device_span<int>(100, ferry::no_init, s).data() != address);
}

TEST_CASE("what cannot be captured throws, and the capture stays valid") {
    const ferry::stream s;
    ferry::device_span<int> d(4, s);
    std::vector<int> v(4);
    ferry::batch with_plain;
    with_plain.add(d, v);
    const graph g(s, [&] {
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
    g.replay();
    CHECK(all_equal(contents(d), 6));
}

TEST_CASE("a raw stream that ferry has seen before can capture") {
    const ferry::stream s;
    const ferry::device_span<int> d(4, 7);
    ferry::pinned_span<int> p(4);
    ferry::copy(p, d, s.native());
    p[0] = 0;
    const graph g(s, [&] { ferry::copy(p, d, s.native()); });
    CHECK(p[0] == 0);
    g.replay();
    CHECK(p[0] == 7);
}

TEST_CASE("spans are made and freed during a capture, on this thread and another") {
    const ferry::stream s;
    ferry::device_span<int> d(4, s);
    ferry::device_span<int> older(4, s);
    ferry::device_span<char> older_and_large(GiB, ferry::no_init, s);
    ferry::pinned_span<int> older_pinned(4, s);
    const auto churn = [] {
        const ferry::stream mine = free_stream();
        const ferry::device_span<int> plain(100, 1);
        const ferry::pinned_span<int> pinned(2 * MiB);
        const ferry::managed_span<int> managed(100);
        ferry::device_span<int, ferry::growable_allocator<int>> growable(100);
        const auto pooled = ferry::to_device(counting(MiB), mine);
        CHECK(pooled.read(5, mine) == 6);
        CHECK(in_use(ferry::space::device) > 0);
    };
    const graph g(s, [&] {
        std::thread(churn).join();
        churn();
        older.reset();
        older_and_large.reset();
        older_pinned.reset();
        ferry::trim();
        ferry::fill(d, 6, s);
    });
    g.replay();
    CHECK(all_equal(contents(d), 6));
}

TEST_CASE("an owner waits for work from before its stream began to capture") {
    // An earlier test's graph may still be freeing memory, which would hold up every launch.
    if (!in_own_process()) return;
    const ferry::stream s;
    ferry::pinned_span<int> p(4);
    hold held(s);
    launch_add(p.on(s), 1, s);
    const graph g(s, [&] {
        held.release_soon();
        CHECK(p[0] == 1);
        ferry::fill(p, 2, s);
    });
    g.replay();
    CHECK(p[0] == 2);
}

TEST_CASE("ferry's first use may fall in a capture") {
    if (!in_own_process()) return;
    cudaStream_t raw = nullptr;
    void* memory = nullptr;
    cudaStreamCreate(&raw);
    cudaMallocHost(&memory, 2 * sizeof(double));
    const graph g(raw, [&] {
        std::thread([] { const ferry::device_span<int> elsewhere(4); }).join();
        const ferry::stream s = ferry::stream::borrow(raw);
        const ferry::device_span<double> temporary(2, 1.5, s);
        ferry::copy(ferry::as_pinned(static_cast<double*>(memory), 2), temporary, raw);
    });
    g.replay();
    CHECK(static_cast<double*>(memory)[1] == 1.5);
}

TEST_CASE("a capture's other streams come after a span's initialisation") {
    const ferry::stream s;
    const ferry::stream side;
    ferry::pinned_span<int> out(1);
    const graph g(s, [&] {
        ferry::fill(out, 0, s);
        side.wait(s);
        const ferry::device_span<int> slow(64 * MiB, s);
        ferry::device_span<int> temporary(1, 5, s);
        launch_add(temporary.on(side), 1, side);
        ferry::copy(out, temporary, side);
        s.wait(side);
    });
    for (int replay = 0; replay < 3; ++replay) {
        g.replay();
        CHECK(out[0] == 6);
    }
}

TEST_CASE("a graph may outlive the borrowed stream that it was captured on") {
    if (!in_own_process()) return;
    cudaStream_t raw = nullptr;
    cudaStreamCreate(&raw);
    {
        const graph g(raw, [&] { const ferry::device_span<int> x(4, ferry::stream::borrow(raw)); });
        g.replay();
        cudaStreamDestroy(raw);
    }
    std::this_thread::sleep_for(300ms); // the driver tells of the graph's end in its own time
    ferry::trim();
    CHECK(reserved(ferry::space::device) == 0);
}

TEST_CASE("a replay never reaches the next owner of an older span's memory") {
    if (!in_own_process()) return;
    const ferry::stream s;
    {
        ferry::device_span<int> filled(100, s);
        ferry::device_span<int> declared(100, s);
        ferry::pinned_span<int> pinned(100, s);
        ferry::device_span<int> unpooled(100);
        const graph g(s, [&] {
            ferry::fill(filled, 1, s);
            launch_add(declared.on(s), 1, s);
            ferry::copy(pinned, unpooled, s);
            pinned.reset();
        });
        const graph second(s, [&] { ferry::fill(filled.first(50), 2, s); });
        filled.reset();
        declared.reset();
        unpooled.reset();
        CHECK(in_use(ferry::space::device) == 0);
        const ferry::device_span<int> a(100, 7, s);
        const ferry::device_span<int> b(100, 7, s);
        const ferry::device_span<int> c(100, 8);
        const ferry::pinned_span<int> p(100, 7, s);
        g.replay();
        second.replay();
        CHECK(all_equal(contents(a), 7));
        CHECK(all_equal(contents(b), 7));
        CHECK(all_equal(p, 7));
    }
    CHECK(all_goes_back());
}

TEST_CASE("a thread that captures in a loop is disturbed by no other") {
    // FERRY_CAPTURE_SECONDS sets how long each half runs.
    const std::chrono::seconds length(setting("FERRY_CAPTURE_SECONDS", 1));
    const std::vector<int> values = counting(50 * KiB / sizeof(int));
    const auto upload = [&](const ferry::stream& s) {
        ferry::device_span<int> d(values.size(), ferry::no_init, s);
        ferry::copy(d, values, s);
        ferry::copy(d.first(100), ferry::as_grid(values, {100}, {2}), s);
        ferry::copy(d, ferry::pinned_span<int>(d.size(), ferry::no_init, s), s);
    };
    for (const bool trims : {false, true}) {
        std::atomic<bool> over = false;
        auto other = std::async(std::launch::async, [&] {
            const ferry::stream s = free_stream();
            for (int i = 0; !over; ++i) {
                upload(s);
                if (trims && i % 16 == 0) ferry::trim();
            }
        });
        const ferry::stream s = free_stream();
        launch_nothing(s);
        std::size_t graphs = 0;
        std::size_t spoiled = 0;
        for (const auto end = std::chrono::steady_clock::now() + length;
             std::chrono::steady_clock::now() < end; ++graphs) {
            upload(s);
            cudaGraph_t recorded = nullptr;
            std::size_t nodes = 0;
            cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal);
            launch_nothing(s);
            if (cudaStreamEndCapture(s, &recorded) == cudaSuccess)
                cudaGraphGetNodes(recorded, nullptr, &nodes);
            cudaGraphDestroy(recorded);
            spoiled += nodes == 1 ? 0 : 1;
        }
        over = true;
        CHECK_NOTHROW(other.get());
        CHECK(graphs > 100);
        CHECK(spoiled == 0);
    }
}
