// launch, from a file that nvcc does not compile; and device variables.

#include <cuda_runtime_api.h>

#include "support/prelude.hpp"

#include "cuda/kernels.hpp"

TEST_SUITE_BEGIN("cuda" * doctest::skip(!on_cuda()));

TEST_CASE("launch turns owners into views, and they wait for the kernel") {
    const ferry::stream s = free_stream();
    const auto x = ferry::to_device({1.0F, 2.0F}, s);
    ferry::pinned_span<float> y(2, 1.0F);
    ferry::launch({}, {1, 32}, saxpy, 0, x, y); // which loads it
    hold before(s);
    ferry::launch(s, {1, 32}, saxpy, y[0] + 1, x, y);
    ferry::launch(s.native(), {.blocks = 1, .threads = 32}, saxpy, 1, x.first(1), y.first(1));
    ferry::launch(s, {0, 32}, saxpy, 1, x, y);
    const hold after(s);
    before.release_soon();
    CHECK(y[0] == 4);
    CHECK(y[1] == 5);
    CHECK_FALSE(s.done());
}

TEST_CASE("launch takes three dimensions, a pointer parameter, and much shared memory") {
    const ferry::stream s;
    ferry::pinned_span<unsigned> shape(6);
    constexpr int bytes = 60'000;
    ferry::launch(s, {{2, 3}, {4, 5, 6}, bytes}, write_shape, shape, bytes - 1);
    CHECK(std::ranges::equal(shape, std::array{2U, 3U, 1U, 4U, 5U, 6U}));
}

TEST_CASE("a refused launch throws, and leaves the user's error and a capture alone") {
    const ferry::stream s;
    ferry::device_span<float> y(4, 1.0F, s);
    CHECK(cudaSetDevice(-1) != cudaSuccess);
    const auto with = [&](const ferry::launch_config& config) {
        ferry::launch(s, config, saxpy, 1, y, y);
    };
    s.capture([&] {
         CHECK_REFUSED(out_of_range, "launch_test.cpp", with({1, 2048}));
         CHECK_REFUSED(out_of_range, "4096 threads", with({1, {64, 64}}));
         CHECK_REFUSED(out_of_range, "70000 blocks along y", with({{1, 70'000}, 1}));
         CHECK_REFUSED(out_of_range, "shared memory", with({1, 1, 10 * MiB}));
         CHECK_REFUSED(out_of_range, "at least one thread", with({1, 0}));
         CHECK_REFUSED(out_of_range, "negative", with({-1, 1}));
         with({1, 4});
     }).launch(s);
    CHECK(y.read(3) == 2);
    CHECK(cudaGetLastError() == cudaErrorInvalidDevice);
    CHECK_REFUSED(misuse, "no __global__ function", ferry::launch(s, {1, 1}, +[] {}));
    CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_CASE("the checker reports a refused <<<>>>, and the error is still the user's to read") {
    if (const auto child = rerun({"FERRY_CHECK=1"})) {
        CHECK(child->status == 0);
        CHECK(child->output.starts_with("launch_test.cpp:"));
        CHECK_SAYS(child->output, "the kernel did not run");
        CHECK(std::ranges::count(child->output, '\n') == 1);
        return;
    }
    const ferry::stream s;
    ferry::device_span<float> y(4, s);
    saxpy_with_chevrons(4, y.on(s), s);
    saxpy_with_chevrons(2048, y.on(s), s);
    s.synchronize();
    CHECK(y.read(0) == 0);
    CHECK(cudaGetLastError() != cudaSuccess);
}

TEST_CASE("a checked kernel that overruns a view gives the index and the line") {
    if (const auto child = rerun()) {
        CHECK(child->status == 0);
        CHECK(child->output.starts_with("kernels.cu:"));
        CHECK_SAYS(child->output, "index 2 is outside [0, 2)");
        return;
    }
    ferry::device_span<float> y(3);
    CHECK_REFUSED(device_fault, "faulted", ferry::launch({}, {1, 32}, saxpy, 1, y.first(2), y));
}

TEST_CASE("for_each_index takes a __device__ lambda") {
    const ferry::stream s;
    auto d = ferry::to_device({1.0F, 2.0F}, s);
    negate_with_device_lambda(d, s);
    CHECK(ferry::to_vector(d) == std::vector{-1.0F, -2.0F});
}

TEST_CASE("kernels see what is copied to as_symbol, and the bare name is refused") {
    const ferry::stream s;
    const std::vector<float> values{1, 2, 3, 4};
    float (&coefficients)[4] = coefficients_on_host();
    static float ordinary[4];
    CHECK(cudaSetDevice(-1) != cudaSuccess);
    ferry::copy(ordinary, values);
    CHECK_REFUSED(wrong_space, "as_symbol", ferry::copy(coefficients, values));
    CHECK_REFUSED(wrong_space, "as_symbol", ferry::to_host(coefficients));
    CHECK_REFUSED(wrong_space, "as_symbol", ferry::fill(coefficients, 0, s));
    CHECK_REFUSED(wrong_space, "no whole __device__", ferry::as_symbol(ordinary));
    ferry::copy(ferry::as_symbol(coefficients), values, s);
    ferry::fill(ferry::as_symbol(counter_on_host()), 10, s);
    CHECK(cudaGetLastError() == cudaErrorInvalidDevice);
    ferry::pinned_span<float> seen(4);
    ferry::launch(s, {1, 4}, read_variables, seen);
    CHECK(std::ranges::equal(seen, std::array{11, 12, 13, 14}));
    CHECK(ferry::as_symbol(counter_on_host()).read(0) == 10);
}

TEST_CASE("the checker refuses any range of a device variable, even in ferry's first call") {
    if (!in_own_process({"FERRY_CHECK=1"})) return;
    CHECK_REFUSED(wrong_space, "as_symbol",
                  ferry::fill(std::span(coefficients_on_host()).first(2), 1));
}

TEST_CASE("pairs of halves are elements") {
    CHECK(doubled_half_pair(1.5F) == 3);
    CHECK(doubled_bfloat_pair(1.5F) == 3);
}
