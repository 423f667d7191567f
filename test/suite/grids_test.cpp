#include "support/prelude.hpp"

TEST_SUITE_BEGIN("grids");

using ferry::all;
using ferry::interval;

namespace {

/// Row by row.
template <class Grid> std::vector<int> elements(const Grid& grid) {
    const auto host = ferry::to_host(grid);
    return {host.data(), host.data() + host.size()};
}

} // namespace

static_assert(std::is_trivially_copyable_v<ferry::device_grid_view<int, 3>>);
static_assert(!std::is_copy_constructible_v<ferry::device_grid<int, 3>>);

TEST_CASE_TEMPLATE("every layout holds the same elements", Grid, ferry::pinned_grid<int, 2>,
                   ferry::device_grid<int, 2>, ferry::managed_grid<int, 2>) {
    const ferry::stream s;
    for (const auto order : {ferry::row_major, ferry::padded, ferry::column_major,
                             ferry::padded | ferry::column_major}) {
        Grid g({2, 3}, order, 7, s);
        CHECK(elements(g) == std::vector(6, 7));
        launch_number(g.on(s), s);
        CHECK(elements(g) == std::vector{0, 1, 2, 100, 101, 102});
        CHECK(elements(g.transposed()) == std::vector{0, 100, 1, 101, 2, 102});
        CHECK(elements(g.slice(all, interval{1, 3})) == std::vector{1, 2, 101, 102});

        const Grid twin = g.clone();
        CHECK(twin.stride(0) == g.stride(0));
        ferry::fill(g.slice(1, all), -1, s);
        CHECK(elements(g) == std::vector{0, 1, 2, -1, -1, -1});
        CHECK(elements(ferry::to_device(twin.slice(all, 2), s)) == std::vector{2, 102});
    }
}

TEST_CASE("strides follow the layout") {
    const ferry::host_grid<double, 3> dense({2, 3, 5});
    const ferry::host_grid<double, 3> padded({2, 3, 5}, ferry::padded, ferry::no_init);
    const ferry::host_grid<double, 3> columns({2, 3, 5}, ferry::column_major);
    const ferry::host_grid<std::array<float, 3>, 2> odd({2, 5}, ferry::padded);
    const auto strides = [](const auto& g) {
        return std::vector{g.stride(0), g.stride(1), g.stride(2)};
    };
    CHECK(strides(dense) == std::vector<std::size_t>{15, 5, 1});
    CHECK(strides(padded) == std::vector<std::size_t>{96, 32, 1});
    CHECK(strides(columns) == std::vector<std::size_t>{1, 2, 6});
    CHECK(odd.stride_bytes(0) == 768);
    CHECK(padded.size() == 30);
    CHECK(ferry::device_grid<int, 2>({0, 4}).empty());
}

TEST_CASE("a grid owner checks its indices, waits, and moves") {
    const ferry::stream s = free_stream();
    ferry::pinned_grid<int, 2> g({2, 3});
    hold held(s);
    ferry::fill(g.slice(all, 1), 4, s);
    held.release_soon();
    CHECK(g(1, 1) == 4);
    CHECK_REFUSED(out_of_range, "index 3", g(0, 3));
    CHECK_REFUSED(out_of_range, "index -1", g.slice(-1, all));
    CHECK_REFUSED(out_of_range, "interval [2, 4) does not fit axis 1",
                  g.slice(all, interval{2, 4}));
    CHECK_REFUSED(out_of_range, "interval [2, 1)", g.slice(interval{2, 1}, all));
    CHECK_REFUSED(out_of_range, "index 2", g.extent(2));
    const auto moved = std::move(g);
    CHECK(g.empty()); // NOLINT(bugprone-use-after-move)
    CHECK(moved(0, 1) == 4);
}

TEST_CASE("mismatched extents give an error that shows both shapes") {
    ferry::device_grid<int, 2> a({2, 3});
    const ferry::host_grid<int, 2> b({3, 2});
    a.label("field");
    CHECK_REFUSED(size_mismatch, "\"field\" (device) is 2 x 3, the source (host) 3 x 2",
                  ferry::copy(a, b));
}

TEST_CASE("a face of a box and a flat range copy to each other") {
    const ferry::stream s;
    const std::vector<int> values = counting(24);
    auto u = ferry::to_device(ferry::as_grid(values, {2, 3, 4}), s);
    std::vector<int> halo(6);
    ferry::copy(ferry::as_grid(halo, {2, 3}), u.slice(all, all, 1), s);
    CHECK(halo == std::vector{2, 6, 10, 14, 18, 22});
    ferry::copy(u.slice(1, all, 0), std::vector{-1, -2, -3}, s);
    CHECK(elements(u.slice(1, all, interval{0, 2})) == std::vector{-1, 14, -2, 18, -3, 22});
}

TEST_CASE("columns of one grid do not overlap, but shifted rows do") {
    auto g = ferry::to_device(
        ferry::as_grid(std::span<const int>(std::array{1, 2, 3, 4, 5, 6, 7, 8, 9}), {3, 3}));
    ferry::copy(g.slice(all, 0), g.slice(all, 2));
    CHECK(elements(g) == std::vector{3, 2, 3, 6, 5, 6, 9, 8, 9});
    CHECK_REFUSED(overlap, "overlaps",
                  ferry::copy(g.slice(all, interval{0, 2}), g.slice(all, interval{1, 3})));
    CHECK_REFUSED(overlap, "overlaps", ferry::copy(g, g.transposed()));
    CHECK_REFUSED(overlap, "overlaps", ferry::copy(g.slice(all, 1), g.slice(1, all)));
}

TEST_CASE("a wrong pitch or stride is refused") {
    ferry::device_span<float> d(1000);
    CHECK_REFUSED(out_of_range, "pitch is 100 bytes, but a row needs 400",
                  ferry::as_grid(d, {10, 100}, ferry::pitch_bytes{100}));
    CHECK_REFUSED(out_of_range, "pitch is 0", ferry::as_grid(d, {10, 100}, ferry::pitch_bytes{0}));
    CHECK_REFUSED(out_of_range, "needs 4036 bytes",
                  ferry::as_grid(d, {10, 100}, ferry::pitch_bytes{404}));
    CHECK_REFUSED(overlap, "share memory", ferry::as_grid(d, {10, 100}, {0, 1}));
    CHECK_REFUSED(overlap, "share memory", ferry::as_grid(d, {10, 100}, {50, 1}));
    CHECK_REFUSED(out_of_range, "negative", ferry::as_grid(d, {10, 100}, {-100, 1}));
    CHECK(ferry::as_grid(d, {10, 10}, ferry::pitch_bytes{440}).stride(0) ==
          110); // no padding after the last row
}

TEST_CASE("empty rows need no pitch") {
    std::vector<int> none;
    CHECK(ferry::as_grid(none, {4, 0}, ferry::pitch_bytes{0}).empty());
}

TEST_CASE("a pitch may be no multiple of the element size") {
    using float3 = std::array<float, 3>;
    ferry::device_span<float3> d(100);
    const auto pitched = ferry::as_grid(d, {3, 2}, ferry::pitch_bytes{512});
    ferry::fill(pitched, {1, 2, 3});
    CHECK(ferry::to_host(pitched)(2, 1) == float3{1, 2, 3});
    CHECK(std::ranges::count(ferry::to_host(ferry::as_bytes(d)), std::byte{0x40}) == 6 * 3);
    CHECK_REFUSED(misuse, "stride_bytes", pitched.stride(0));
}

TEST_CASE("a pitch above the driver's limit copies, with the padding untouched") {
    constexpr std::size_t pitch = 2 * GiB + 4096;
    constexpr std::size_t width = 1024;
    ferry::device_span<char> d(pitch + 2 * width, ferry::no_init);
    ferry::fill(d.first(2 * width), 'p');
    const auto rows = ferry::as_grid(d, {2, width}, ferry::pitch_bytes{pitch});
    ferry::copy(rows, ferry::pinned_grid<char, 2>({2, width}, 'a'));
    CHECK(d.read(pitch + width - 1) == 'a');
    CHECK(d.read(width) == 'p');
    CHECK(ferry::to_host(rows)(1, 0) == 'a');
}

TEST_CASE("two million rows copy, dense or not") {
    constexpr std::size_t rows = 2'000'000;
    const std::vector<int> values = counting(2 * rows);
    ferry::device_span<int> d(3 * rows, -1);
    const auto gapped = ferry::as_grid(d, {rows, 2}, {3, 1});
    ferry::copy(gapped, ferry::to_device(ferry::as_grid(values, {rows, 2})));
    CHECK(elements(gapped) == values);
    CHECK(all_equal(elements(ferry::as_grid(d.subspan(2), {rows}, {3})), -1));
}
