#include "support/prelude.hpp"

TEST_SUITE_BEGIN("batch");

TEST_CASE("a batch mixes kinds, types and shapes, and runs again") {
    const ferry::stream s;
    std::vector<int> plain = counting(5);
    const std::string word = "abc";
    std::vector<int> large = counting(MiB);
    std::vector<int> back(5);
    std::vector<int> host_only(5);
    ferry::pinned_span<double> pinned(3, 1.5);
    ferry::device_span<int> a(5);
    ferry::device_span<int> big(MiB);
    ferry::device_span<char> letters(4, '-');
    ferry::managed_span<double> managed(3);
    ferry::device_grid<int, 2> grid({5, 3});
    const auto source = ferry::to_device({9, 8, 7, 6, 5});

    ferry::batch b;
    b.add(a, plain).add(letters.last(3), word).add(managed, pinned).add(big, large);
    b.add(back, source).add(grid.slice(ferry::all, 1), plain).add(host_only, plain);
    b.add(a.first(0), a.first(0));
    CHECK(b.size() == 8);
    CHECK(all_equal(contents(a), 0));

    for (const bool on_stream : {true, false}) {
        plain[4] = large[0] = on_stream ? 50 : 60;
        back[0] = 0;
        on_stream ? ferry::copy(b, s) : ferry::copy(b);
        CHECK(back[0] == 9);
        CHECK(host_only == plain);
        CHECK(managed[2] == 1.5);
        CHECK(contents(a) == plain);
        CHECK(contents(big) == large);
        CHECK(contents(grid.slice(ferry::all, 1)) == plain);
        CHECK(std::ranges::equal(ferry::to_host(letters), std::string("-abc")));
    }
    b.clear();
    ferry::copy(b, s);
    CHECK(b.empty());
}

TEST_CASE_TEMPLATE("thousands of entries of any size and alignment land where they should", Other,
                   ALL_OWNERS) {
    using bytes = std::vector<unsigned char>;
    using owner = ferry::owning_span<unsigned char,
                                     ferry::basic_allocator<unsigned char, Other::memory_space>>;
    const ferry::stream s;
    std::mt19937 random(2);
    bytes noise(12 * MiB);
    for (auto& byte : noise) byte = static_cast<unsigned char>(random() | 1);
    owner from(noise.size());
    owner back(noise.size());
    ferry::device_span<unsigned char> d(noise.size());
    ferry::copy(from, noise);

    bytes expected(noise.size());
    ferry::batch up;
    ferry::batch down;
    for (std::size_t at = 0; at + 64 * KiB < noise.size();) {
        const std::size_t most = std::size_t{2} << random() % 16;
        const std::size_t size = random() % most;
        const std::size_t origin = random() % (noise.size() - size);
        up.add(d.subspan(at, size), from.subspan(origin, size));
        down.add(back.subspan(at, size), d.subspan(at, size));
        std::copy_n(&noise[origin], size, &expected[at]);
        at += size + random() % 5;
    }
    REQUIRE(up.size() > 1000);
    ferry::copy(up, s);
    ferry::copy(down, s);
    CHECK(std::ranges::equal(ferry::to_host(back), expected));
}

TEST_CASE("short batches land where they should, between any two spaces") {
    constexpr std::size_t n = MiB;
    const ferry::stream s;
    const std::vector<int> values = counting(n);
    std::mt19937 random(7);
    const auto between = [&](auto& dst, auto& src) {
        ferry::copy(src, values);
        for (int trial = 0; trial < 24; ++trial) {
            ferry::fill(dst, 0);
            std::vector<int> expected(n);
            ferry::batch b;
            const std::size_t most = std::size_t{1} << random() % 17;
            for (std::size_t at = 0, left = 1 + trial % 12; left != 0; --left) {
                const std::size_t size = 1 + random() % (random() % 2 == 0 ? most : 8);
                const std::size_t from = random() % (n - size);
                b.add(dst.subspan(at, size), src.subspan(from, size));
                std::copy_n(&values[from], size, &expected[at]);
                at += size + random() % 3;
            }
            trial % 5 == 0 ? ferry::copy(b) : ferry::copy(b, s);
            REQUIRE(contents(dst) == expected);
        }
    };
    const auto from_each = [&](auto dst) {
        std::tuple sources{ferry::host_span<int>(n), ferry::pinned_span<int>(n),
                           ferry::device_span<int>(n)};
        std::apply([&](auto&... src) { (between(dst, src), ...); }, sources);
    };
    from_each(ferry::host_span<int>(n));
    from_each(ferry::pinned_span<int>(n));
    from_each(ferry::device_span<int>(n));
}

TEST_CASE("a batch runs again, and is destroyed, while an earlier run is in flight") {
    const ferry::stream s = free_stream();
    std::vector<int> plain(1000, 1);
    ferry::device_span<int> d(1000);
    ferry::pinned_span<int> first(1000);
    std::optional<ferry::batch> b(std::in_place);
    for (int i = 0; i < 1000; ++i) b->add(d.subspan(i, 1), std::span(plain).subspan(i, 1));

    // An upload waits for its stream on the other back ends, so there a long fill delays the runs.
    ferry::device_span<int> ballast(32 * MiB, ferry::no_init, s);
    std::optional<hold> held;
    if (has_extensions()) held.emplace(s).release_soon();
    ferry::fill(ballast, 1, s);
    ferry::copy(*b, s);
    ferry::copy(first, d, s);
    std::ranges::fill(plain, 2);
    ferry::copy(*b, s);
    b.reset();
    std::ranges::fill(plain, 3);
    CHECK(all_equal(first, 1));
    CHECK(all_equal(contents(d), 2));
}

TEST_CASE("an entry that is added after a run is part of the next") {
    const auto source = ferry::to_device({1, 2});
    ferry::device_span<int> d(2);
    ferry::batch b;
    ferry::copy(b.add(d.first(1), source.first(1)));
    ferry::copy(b.add(d.last(1), source.last(1)));
    CHECK(contents(d) == counting(2));
}

TEST_CASE("a later run allocates nothing, and small plain sources go as one transfer" *
          doctest::skip(!has_extensions())) {
    if (!in_own_process()) return;
    faults::install();
    const ferry::stream s;
    const std::vector<int> plain = counting(1000);
    ferry::device_span<int> d(1000);
    ferry::batch b;
    for (int i = 0; i < 1000; ++i) b.add(d.subspan(i, 1), std::span(plain).subspan(i, 1));
    ferry::copy(b);
    const auto allocations = [] {
        return faults::calls("allocate") + faults::calls("allocate_async");
    };
    const std::size_t before = allocations();
    const std::size_t copies = faults::calls("copy");
    for (int run = 0; run < 5; ++run) ferry::copy(b);
    CHECK(allocations() == before);
    CHECK(faults::calls("copy") == copies);
    CHECK(faults::calls("copy_pieces") == 6);

    CHECK(contents(d) == plain);
}

TEST_CASE("an entry that writes what another touches is refused before a byte moves") {
    ferry::device_span<int> x(8, 1);
    ferry::device_span<int> y(8, 2);
    ferry::device_span<int> z(8, 3);
    ferry::batch reads;
    reads.add(x, y).add(z.first(1), x.last(1));
    CHECK_REFUSED(overlap, "that entry 1 (batch_test.cpp:", ferry::copy(reads));
    ferry::batch writes;
    writes.add(x.first(5), y.first(5)).add(x.last(4), z.first(4));
    CHECK_REFUSED(overlap, "writes. A batch's entries are unordered", ferry::copy(writes));
    CHECK(all_equal(contents(x), 1));
    CHECK_REFUSED(size_mismatch, "batch::add", writes.add(x, y.first(1)).size());
    CHECK(writes.size() == 2);

    const auto columns = ferry::as_grid(x, {4, 2});
    ferry::batch apart;
    apart.add(columns.slice(ferry::all, 0), y.first(4))
        .add(columns.slice(ferry::all, 1), y.first(4));
    ferry::copy(apart);
    CHECK(all_equal(contents(x), 2));
}

TEST_CASE("interleaved boxes of a grid are refused just when one writes what another touches") {
    constexpr int side = 12;
    std::mt19937 random(3);
    std::vector<int> cells(std::size_t{side} * side * side);
    const std::vector<int> elsewhere(cells.size());
    int refused = 0;
    for (int trial = 0; trial < 400; ++trial) {
        ferry::batch boxes;
        std::vector<int> sink(8 * cells.size());
        std::vector<int> writes(cells.size());
        std::vector<int> touches(cells.size());
        for (std::size_t entry = 0, n = 2 + random() % 7; entry < n; ++entry) {
            std::vector<ferry::interval> at(3, {0, side});
            for (ferry::interval& one : at) {
                const int first = static_cast<int>(random() % side);
                one = random() % 3 == 0
                          ? ferry::interval{0, side}
                          : ferry::interval{first, std::min(first + 1 + trial % 2, side)};
            }
            const auto box_of = [&](auto&& memory) {
                return ferry::as_grid(memory, {side, side, side}).slice(at[0], at[1], at[2]);
            };
            const bool is_written = random() % 2 == 0;
            is_written
                ? boxes.add(box_of(cells), box_of(elsewhere))
                : boxes.add(box_of(std::span(sink).subspan(entry * cells.size(), cells.size())),
                            box_of(cells));
            std::vector<int> marks(cells.size());
            ferry::fill(box_of(marks), 1);
            for (std::size_t i = 0; i < marks.size(); ++i) {
                touches[i] += marks[i];
                writes[i] += is_written ? marks[i] : 0;
            }
        }
        bool meet = false;
        for (std::size_t i = 0; i < cells.size(); ++i)
            meet = meet || (writes[i] > 0 && touches[i] > 1);
        refused += meet ? 1 : 0;
        if (meet) CHECK_REFUSED(overlap, "A batch's entries are unordered", ferry::copy(boxes));
        if (!meet) CHECK_NOTHROW(ferry::copy(boxes));
    }
    CHECK(refused > 80);
    CHECK(refused < 320);
}

TEST_CASE("a batch whose span is gone is refused, even if its address is in use again") {
    const ferry::stream s;
    const auto source = ferry::to_device({1, 2});
    ferry::device_span<int> x(2, s);
    ferry::batch b;
    b.add(x, source);
    auto moved = std::move(x);
    ferry::copy(b, s);
    CHECK(contents(moved) == counting(2));
    moved.reset();
    const ferry::device_span<int> next(2, s);
    CHECK_REFUSED(misuse, "entry 0", ferry::copy(b, s));

    ferry::host_span<int> plain(2);
    b.clear();
    b.add(plain, source);
    plain.resize(100);
    CHECK_REFUSED(misuse, "moved by a resize", ferry::copy(b));
}

TEST_CASE("an owner waits for a batch") {
    const ferry::stream s = free_stream();
    const ferry::device_span<int> d(4, 5);
    ferry::pinned_span<int> y(4);
    ferry::batch b;
    b.add(y.first(2), d.first(2));
    hold held(s);
    ferry::copy(b, s);
    held.release_soon();
    CHECK(y[1] == 5);
}

TEST_CASE("a batch reaches several devices" * doctest::skip(!has_two_devices())) {
    const ferry::stream s = free_stream();
    const auto near = ferry::to_device({1, 2, 3, 4});
    ferry::device_span<int> far(8, ferry::device_allocator<int>{1});
    ferry::device_span<int> also_near(4);
    ferry::batch b;
    b.add(ferry::as_grid(far, {4}, {2}), near).add(also_near, near);
    ferry::copy(b, s);
    CHECK(contents(far) == std::vector{1, 0, 2, 0, 3, 0, 4, 0});
    CHECK(contents(also_near) == counting(4));
}

TEST_CASE("a batch of long entries takes no more calls than it has entries") {
    if (!in_own_process()) return;
    faults::install();
    const ferry::stream s;
    const auto source = ferry::to_device(counting(4 * MiB), s);
    ferry::device_span<int> d(source.size(), s);
    ferry::batch b;
    for (std::size_t at = 0; at < d.size(); at += MiB / 4)
        b.add(d.subspan(at, MiB / 4), source.subspan(at, MiB / 4));
    const auto calls = [] {
        return faults::calls("copy") + faults::calls("copy_strided") + faults::calls("copy_pieces");
    };
    const std::size_t before = calls();
    ferry::copy(b, s);
    CHECK(calls() - before <= 16);
    CHECK(contents(d) == contents(source));
}
