// transform, gather, scatter and to_device_jagged, against plain loops. FERRY_SOURCES_SEED changes
// the random sizes and indices.

#include <deque>
#include <ranges>

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("sources");

namespace {

std::mt19937_64 seeded() { return std::mt19937_64(setting("FERRY_SOURCES_SEED", 1)); }

/// Its size divides no chunk.
struct triple {
    int x, y, z;
    [[nodiscard]] int sum() const { return x + y + z; }
    friend bool operator==(const triple&, const triple&) = default;
};

constexpr auto as_triple = [](int i) { return triple{i, -i, 2 * i}; };
constexpr auto same = [](auto x) { return x; };

template <class Range> auto vector_of(Range&& range) {
    return std::vector<std::ranges::range_value_t<Range>>(range.begin(), range.end());
}

} // namespace

TEST_CASE_TEMPLATE("transform converts to and from every space", Owner, ALL_OWNERS) {
    const ferry::stream s = free_stream();
    auto random = seeded();
    for (int round = 0; round < 16; ++round) {
        const std::vector<int> values =
            counting(round == 0 ? 0 : log_uniform(random, 2 * MiB), round);
        const ferry::stream_ref on = round % 2 == 0 ? ferry::stream_ref() : s;
        const std::vector<double> wide(values.begin(), values.end());
        Owner memory(values.size());
        ferry::transform(memory, wide, [](double x) { return static_cast<int>(x); }, on);
        std::deque<long> back(values.size());
        ferry::transform(back, memory, same, on);
        CHECK(contents(memory) == values);
        CHECK(std::ranges::equal(back, values));
    }
}

TEST_CASE("transform never cuts an element, and takes members both ways") {
    for (const int n : {5, 900'001}) {
        const auto numbers = std::views::iota(1, n + 1);
        ferry::device_span<triple> d(n);
        ferry::transform(d, numbers, as_triple);
        std::vector<triple> all = ferry::to_vector(d);
        CHECK(all == vector_of(numbers | std::views::transform(as_triple)));

        std::vector<int> sums(n);
        ferry::transform(sums, d, &triple::sum);
        CHECK(sums == vector_of(all | std::views::transform(&triple::z)));

        ferry::device_span<int> xs(n);
        ferry::transform(xs, all, &triple::x);
        CHECK(contents(xs) == counting(n));
        ferry::transform(all, xs, &triple::y);
        CHECK(std::ranges::all_of(all, [](triple t) { return t.y == t.x && t.z == 2 * t.x; }));
    }
}

TEST_CASE("transform takes a vector<bool> from any bit, and a grid in row-major order") {
    constexpr std::size_t n = 3'000'000;
    std::vector<bool> bits(n);
    for (std::size_t i = 0; i < n; ++i) bits[i] = i % 3 == 0;
    ferry::device_span<bool> d(n);
    ferry::transform(d, bits, [](bool x) { return x; });
    std::vector<bool> back(n + 5);
    ferry::transform(back | std::views::drop(5), d, same);
    CHECK(std::ranges::equal(back | std::views::drop(5), bits));

    for (const ferry::layout order : {ferry::padded, ferry::column_major}) {
        ferry::device_grid<triple, 2> grid({700, 301}, order);
        const std::vector<int> values = counting(grid.size());
        ferry::transform(grid, values, as_triple);
        CHECK(ferry::to_vector(grid) == vector_of(values | std::views::transform(as_triple)));
        std::vector<int> xs(grid.size());
        ferry::transform(xs, grid, &triple::x);
        CHECK(xs == values);
    }
}

TEST_CASE("a function's exception reaches the caller, and the next call works") {
    const ferry::stream s = free_stream();
    for (const int n : {100, 4'000'000}) {
        const std::vector<int> values = counting(n);
        const auto halfway = [n](int x) {
            return x == n / 2 ? throw std::domain_error("half") : x;
        };
        ferry::device_span<int> d(n, s);
        std::vector<int> back(n);
        CHECK_THROWS_AS(ferry::transform(d, values, halfway, s), std::domain_error);
        CHECK(d.read(n / 2 - 1, s) == 0);
        CHECK_THROWS_AS(ferry::transform(back, values, halfway), std::domain_error);
        ferry::transform(d, values, same, s);
        CHECK_THROWS_AS(ferry::transform(back, d, halfway, s), std::domain_error);
        CHECK(contents(d) == values);
    }
}

TEST_CASE("transform works in place, and refuses other overlap and a wrong size") {
    std::vector<int> values = counting(100);
    const std::span all(values);
    ferry::transform(values, values, [](int x) { return x + 1; });
    CHECK_REFUSED(overlap, "overlaps the source",
                  ferry::transform(all.first(99), all.last(99), same));
    CHECK_REFUSED(size_mismatch, "holds 3 elements, the source 100",
                  ferry::transform(all.first(3), counting(100), same));
    CHECK(values == counting(100, 2));

    struct wide {
        double x, y, z;
    };
    std::vector<wide> points{{1, 2, 3}};
    wide (*volatile const swapped)(const wide&) = [](const wide& p) { return wide{p.y, p.x, p.z}; };
    ferry::transform(points, points, swapped);
    CHECK(points[0].y == 1);
    ferry::transform(all.first(1), std::array{points.data()}, &wide::x);
    ferry::transform(std::span(points), all.first(1), &wide::z);
    CHECK(points[0].z == 2);
}

TEST_CASE("the host's side is read after the work that writes it") {
    const ferry::stream s = free_stream();
    const ferry::stream other = free_stream();
    ferry::pinned_span<int> pinned(10);
    ferry::device_span<int> d(10);
    const auto after_adding = [&](const ferry::stream& on, const auto& call) {
        hold held(on);
        &on == &s ? launch_add(pinned.unsynchronized(), 1, on) : add_tracked(pinned, 1, on);
        held.release_soon();
        call();
        return d.read(9, s);
    };
    CHECK(after_adding(s, [&] { ferry::transform(d, pinned, same, s); }) == 1);
    CHECK(after_adding(other, [&] { ferry::transform(d, pinned, same, s); }) == 2);
    CHECK(after_adding(s, [&] { ferry::gather(d, counting(10), pinned, s); }) == 4);

    const std::array views{pinned.unsynchronized()};
    const auto from_views = [&] { d = ferry::to_device_jagged(views, s).values; };
    CHECK(after_adding(s, from_views) == 4);
    CHECK(after_adding(other, from_views) == 5);

    std::vector<std::vector<int>> lists(1);
    s.enqueue([&] { std::this_thread::sleep_for(50ms), lists[0] = counting(3); });
    CHECK(contents(ferry::to_device_jagged(lists, s).values) == counting(3));
    std::vector<int> indices(10, -1);
    s.enqueue([&] { std::this_thread::sleep_for(50ms), std::ranges::fill(indices, 2); });
    ferry::gather(d, lists[0], indices, s);
    CHECK(d.read(9, s) == 3);
}

TEST_CASE("a short upload does not wait for its stream" * doctest::skip(!has_extensions())) {
    const ferry::stream s = free_stream();
    for (const std::size_t n : {1000, 100'000}) {
        ferry::device_span<int> d(n, s);
        ferry::transform(d, counting(n), same, s);
        hold held(s);
        ferry::transform(d, counting(n, 5), same, s);
        CHECK_FALSE(s.done());
        held.release();
        CHECK(contents(d) == counting(n, 5));
    }
}

TEST_CASE_TEMPLATE("gather and scatter move the chosen elements", Index, std::int16_t, unsigned,
                   std::int64_t) {
    auto random = seeded();
    for (int round = 0; round < 10; ++round) {
        const std::size_t rows = log_uniform(random, sizeof(Index) == 2 ? 30'000 : 500'000);
        const auto table = vector_of(counting(rows) | std::views::transform(as_triple));
        std::vector<Index> indices(round == 0 ? 0 : log_uniform(random, 500'000));
        for (Index& i : indices) i = static_cast<Index>(random() % rows);
        const auto chosen = [&](Index i) { return table[i]; };
        ferry::device_span<triple> d(indices.size());
        ferry::gather(d, table, indices);
        CHECK(ferry::to_vector(d) == vector_of(indices | std::views::transform(chosen)));

        indices.resize(rows);
        std::iota(indices.begin(), indices.end(), Index{0});
        std::ranges::shuffle(indices, random);
        std::vector<triple> back(rows);
        ferry::scatter(back, ferry::to_device(vector_of(indices | std::views::transform(chosen))),
                       indices);
        CHECK(back == table);
    }
}

TEST_CASE_TEMPLATE("gather and scatter move rows, in any layout", Grid, ferry::host_grid<int, 3>,
                   ferry::device_grid<int, 3>) {
    const ferry::stream s = free_stream();
    constexpr std::array layouts{ferry::row_major, ferry::padded, ferry::column_major};
    auto random = seeded();
    for (int round = 0; round < 27; ++round) {
        const std::size_t ny = 1 + random() % 3;
        const std::size_t nx = log_uniform(random, 100'000);
        const std::size_t rows = 1 + log_uniform(random, 1 + 300'000 / (ny * nx));
        const std::vector<int> values = counting(rows * ny * nx);
        ferry::host_grid<int, 3> table({rows, ny, nx}, layouts.at(round % 3));
        ferry::copy(table, ferry::as_grid(values, {rows, ny, nx}));
        std::vector<int> indices = counting(rows, 0);
        std::ranges::shuffle(indices, random);
        const int left_out = indices.back();
        indices.pop_back();
        std::vector<int> expected;
        for (const int row : indices) {
            const auto part = std::span(values).subspan(row * ny * nx, ny * nx);
            expected.insert(expected.end(), part.begin(), part.end());
        }
        Grid dense({indices.size(), ny, nx}, layouts.at(round / 3 % 3));
        ferry::gather(dense, table, indices, s);
        CHECK(ferry::to_vector(dense, s) == expected);

        ferry::fill(table, 0);
        ferry::scatter(table, dense, indices, s);
        expected = values;
        std::ranges::fill(std::span(expected).subspan(left_out * ny * nx, ny * nx), 0);
        CHECK(contents(table) == expected);
    }
}

TEST_CASE("a bad index or shape is named before a byte moves") {
    std::vector<int> table = counting(10);
    std::vector<int> indices(MiB, 3);
    indices[900'000] = -1;
    indices.back() = 10;
    ferry::device_span<int> d(indices.size(), 7);
    CHECK_REFUSED(out_of_range, "indices[900000] is -1, outside the table's [0, 10)",
                  ferry::gather(d, table, indices));
    indices[900'000] = 9;
    CHECK_REFUSED(out_of_range, "indices[1048575] is 10", ferry::scatter(table, d, indices));
    CHECK_REFUSED(out_of_range, "[0, 0)",
                  ferry::gather(d.first(1), std::vector<int>(), std::array{0}));
    CHECK_REFUSED(size_mismatch, "there are 2 indices", ferry::gather(d, table, std::array{0, 1}));
    CHECK_REFUSED(
        size_mismatch, "along axis 1",
        ferry::gather(ferry::as_grid(d, {1, 4}), ferry::as_grid(table, {2, 5}), std::array{0}));
    CHECK_REFUSED(overlap, "the table overlaps the indices",
                  ferry::scatter(table, d.first(2), std::span(table).first(2)));
    CHECK_REFUSED(overlap, "overlaps the table", ferry::gather(table, table, counting(10, 0)));
    CHECK(table == counting(10));
    CHECK(all_equal(contents(d), 7));
}

TEST_CASE("the checker reports a repeated index in a scatter") {
    if (!in_own_process({"FERRY_CHECK=1"})) return;
    std::vector<int> table(5);
    ferry::device_span<int> d(3, ferry::no_init);
    ferry::gather(d, counting(5), {4, 1, 4});
    CHECK_REFUSED(misuse, "indices[0] and indices[2] are both 4",
                  ferry::scatter(table, d, std::array{4, 1, 4}));
    ferry::scatter(table, d, std::array{0, 1, 2});
    CHECK(table == std::vector{5, 2, 5, 0, 0});
}

TEST_CASE("jagged lists arrive end to end, with their offsets") {
    const ferry::stream s = free_stream();
    auto random = seeded();
    for (const std::size_t n : {0, 1, 255, 256, 257, 5000, 200'000}) {
        const std::size_t longest = 1 + log_uniform(random, 2 * MiB / (n + 1) + 2);
        std::vector<std::vector<int>> lists(n);
        std::vector<std::size_t> offsets{0};
        for (std::vector<int>& one : lists) {
            const bool in_gap = offsets.size() / 700 % 3 == 1;
            one = counting(in_gap ? 0 : random() % longest, 1 + static_cast<int>(offsets.back()));
            offsets.push_back(offsets.back() + one.size());
        }
        const auto [values, starts] = ferry::to_device_jagged(lists, s);
        CHECK(ferry::to_vector(values, free_stream()) == counting(offsets.back()));
        CHECK(ferry::to_vector(starts) == offsets);
        CHECK(std::ranges::equal(contents(ferry::to_device_jagged<int>(lists).offsets), offsets));
    }
    const std::deque<std::string> words{std::string(100, 'a'), "", std::string(27, 'b')};
    CHECK(ferry::to_device_jagged<std::int8_t>(words).values.read(100) == 'b');
    CHECK_REFUSED(too_large, "128 elements",
                  ferry::to_device_jagged<std::int8_t>(std::array{std::string(128, 'a')}));
}

TEST_CASE("no source takes more memory than the ring, or needs even that") {
    if (!in_own_process()) return;
    faults::install();
    constexpr int n = 24 << 20;
    ferry::device_span<int> d(n);
    const std::size_t before = process_status("VmHWM");
    ferry::transform(d, std::views::iota(0, n), same);
    CHECK(d.read(n - 1) == n - 1);
    if (!under_sanitizer()) CHECK(process_status("VmHWM") - before < 64 * KiB);

    ferry::trim();
    faults::fail_always("allocate", faults::kind::out_of_memory);
    faults::fail_always("register_host", faults::kind::out_of_memory);
    for (const std::size_t size : {std::size_t{10}, MiB}) {
        std::vector<int> back(size);
        ferry::transform(d.first(size), counting(size), same);
        ferry::transform(back, d.first(size), same);
        CHECK(back == counting(size));
    }
}

TEST_CASE("a transform into pinned memory comes after the stream's earlier work") {
    const ferry::stream s = free_stream();
    const ferry::device_span<int> d(100, 7, s);
    ferry::pinned_span<int> p(100, s);
    hold held(s);
    ferry::copy(p, d, s);
    held.release_soon();
    ferry::transform(p, counting(100), std::identity(), s);
    s.synchronize();
    CHECK(contents(p) == counting(100));
}
