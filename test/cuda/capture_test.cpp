// Captures that need CUDA's own handles. The suite `graphs` has the rest.

#include <cuda_runtime_api.h>

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("capture" * doctest::skip(!on_cuda()));

TEST_CASE("a raw stream that ferry has seen before can capture") {
    const ferry::stream s;
    const ferry::device_span<int> d(4, 7);
    ferry::pinned_span<int> p(4);
    ferry::copy(p, d, s.native());
    p[0] = 0;
    const raw_graph g(s, [&] { ferry::copy(p, d, s.native()); });
    CHECK(p[0] == 0);
    g.launch(s);
    s.synchronize(); // a native handle is not kept, so nothing was declared
    CHECK(p[0] == 7);
}

TEST_CASE("ferry's first use may fall in a capture") {
    if (!in_own_process()) return;
    cudaStream_t raw = nullptr;
    void* memory = nullptr;
    cudaStreamCreate(&raw);
    cudaMallocHost(&memory, 2 * sizeof(double));
    const raw_graph g(raw, [&] {
        std::thread([] { const ferry::device_span<int> elsewhere(4); }).join();
        const ferry::stream s = ferry::stream::borrow(raw);
        const ferry::device_span<double> temporary(2, 1.5, s);
        ferry::copy(ferry::as_pinned(static_cast<double*>(memory), 2), temporary, raw);
    });
    g.launch(raw);
    cudaStreamSynchronize(raw);
    CHECK(static_cast<double*>(memory)[1] == 1.5);
}

TEST_CASE("a graph may outlive the borrowed stream that it was captured on") {
    if (!in_own_process()) return;
    cudaStream_t raw = nullptr;
    cudaStreamCreate(&raw);
    {
        const raw_graph g(raw,
                          [&] { const ferry::device_span<int> x(4, ferry::stream::borrow(raw)); });
        g.launch(raw);
        cudaStreamSynchronize(raw);
        cudaStreamDestroy(raw);
    }
    std::this_thread::sleep_for(300ms); // the driver tells of the graph's end in its own time
    ferry::trim();
    CHECK(reserved(ferry::space::device) == 0);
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

TEST_CASE("a graph of ferry's takes in work on the stream's native handle, and launches on one") {
    const ferry::stream s = free_stream();
    const ferry::device_span<int> d(4, 7);
    ferry::pinned_span<int> p(4);
    const ferry::graph g = s.capture([&] { ferry::copy(p, d, s.native()); });
    hold held(s);
    g.launch(s.native());
    held.release_soon();
    CHECK(p[0] == 7);
}
