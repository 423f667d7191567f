// What ferry adds to a launch, and to each element that a kernel or the host touches.

#include <numeric>

#include "harness.hpp"

#include "kernels.hpp"

namespace {

// Out of line, as a program's loops over its data are.

template <class Flat> [[gnu::noinline]] float sum_flat(Flat& values) {
    float sum = 0;
    for (std::size_t i = 0; i < values.size(); ++i) sum += values[i];
    return sum;
}

template <class Flat> [[gnu::noinline]] void add_flat(Flat& values) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] += 1;
}

template <class Grid> [[gnu::noinline]] float sum_grid(Grid& values) {
    float sum = 0;
    for (std::size_t i = 0; i < values.extent(0); ++i) {
        for (std::size_t j = 0; j < values.extent(1); ++j) sum += values(i, j);
    }
    return sum;
}

template <class Grid> [[gnu::noinline]] void add_grid(Grid& values) {
    for (std::size_t i = 0; i < values.extent(0); ++i) {
        for (std::size_t j = 0; j < values.extent(1); ++j) values(i, j) += 1;
    }
}

template <class Range> [[gnu::noinline]] void add_each(Range& values) {
    for (float& value : values) value += 1;
}

struct vector_grid {
    std::vector<float>& values;
    std::size_t side;

    [[nodiscard]] std::size_t extent(int /*axis*/) const { return side; }
    float& operator()(std::size_t i, std::size_t j) const { return values[i * side + j]; }
};

} // namespace

void launch(results& out) {
    constexpr std::size_t times = 200; // few enough that the stream's queue never fills
    const ferry::stream s;
    cudaStream_t raw = s;
    ferry::device_span<float> sum(32, s);
    const ferry::device_span<float> a(32, 1.0F, s);
    const ferry::device_span<float> b(32, 2.0F, s);
    ferry::pinned_span<float> result(32, s);
    const auto time = [&](const std::string& name, const action& ours, const action& theirs) {
        const auto repeated = [](const action& work) {
            return [&] {
                for (std::size_t i = 0; i < times; ++i) work();
            };
        };
        out.time(name, compare(repeated(ours), repeated(theirs), 0.4, [&] { s.synchronize(); }),
                 times);
    };
    const auto with_launch = [&] { ferry::launch(s, {1, 32}, add, sum, a, b); };
    const auto with_chevrons = [&] { add_with_chevrons(sum.view(), a.view(), b.view(), raw); };
    with_launch();
    expect(sum.read(31) == 3, "launch");
    time("three device owners, beside <<<>>>", with_launch, with_chevrons);

    for (const bool downloads : {false, true}) {
        const ferry::graph ours = s.capture([&] {
            with_launch();
            if (downloads) ferry::copy(result, sum, s);
        });
        cudaGraph_t recorded = nullptr;
        cudaGraphExec_t theirs = nullptr;
        cuda(cudaStreamBeginCapture(raw, cudaStreamCaptureModeGlobal));
        with_chevrons();
        if (downloads)
            cuda(cudaMemcpyAsync(result.unsynchronized().data(), sum.data(), sum.size_bytes(),
                                 cudaMemcpyDefault, raw));
        cuda(cudaStreamEndCapture(raw, &recorded));
        cuda(cudaGraphInstantiate(&theirs, recorded));
        time(
            downloads ? "a graph that ends in a download" : "a graph of one kernel",
            [&] { ours.launch(s); }, [&] { cuda(cudaGraphLaunch(theirs, raw)); });
        cuda(cudaGraphExecDestroy(theirs));
        cuda(cudaGraphDestroy(recorded));
    }
    expect_equal(result, sum, "a graph");
}

void indexing(results& out) {
    constexpr std::size_t side = 2048;
    constexpr std::size_t n = side * side;
    std::vector<float> plain(n, 1);
    vector_grid plain_grid{plain, side};
    ferry::pinned_span<float> flat(n, 1.0F);
    ferry::pinned_grid<float, 2> grid({side, side}, 1.0F);
    const auto summing = [](auto sum, auto& values) {
        return [=, &values] { expect(sum(values) == n, "a sum"); };
    };
    out.time(
        "a sum by []",
        compare(summing(sum_flat<decltype(flat)>, flat), summing(sum_flat<decltype(plain)>, plain)),
        n);
    out.time("a sum by (i, j)",
             compare(summing(sum_grid<decltype(grid)>, grid),
                     summing(sum_grid<vector_grid>, plain_grid)),
             n);
    out.time("an update by []", compare([&] { add_flat(flat); }, [&] { add_flat(plain); }), n);
    out.time("an update by (i, j)", compare([&] { add_grid(grid); }, [&] { add_grid(plain_grid); }),
             n);
    out.time("an update by iterators", compare([&] { add_each(flat); }, [&] { add_each(plain); }),
             n);
    expect(flat[0] > 1 && flat[n - 1] == flat[0] && grid(side - 1, side - 1) == grid(0, 0),
           "an update");
}

void kernel(results& out) {
    constexpr std::size_t n = 1024;
    const ferry::stream s;
    std::vector<float> values(n * n);
    std::iota(values.begin(), values.end(), 0.0F);
    const matrix a = ferry::to_device(ferry::as_grid(values, {n, n}), s);
    const matrix b({n, n}, 0.5F, s);
    matrix theirs({n, n}, s);
    for (const bool checked : {false, true}) {
        matrix ours({n, n}, s);
        const auto multiply = checked ? multiply_checked_views : multiply_views;
        out.time(checked ? "a 1024^2 product on checked views" : "a 1024^2 product on views",
                 compare(queued(1, s, [&] { multiply(ours, a, b, s); }),
                         queued(1, s, [&] { multiply_pointers(theirs, a, b, s); })));
        expect_equal(ours, theirs, "the product");
    }
}
