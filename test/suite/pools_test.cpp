// Rule 5, and what the arenas promise.

#include <cmath>

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("pools");

using ferry::space;

TEST_CASE("a pinned block is not reused while its upload is in flight") {
    const ferry::stream s = free_stream();
    const ferry::stream other = free_stream();
    const auto check = [&](const ferry::stream& made_on, const auto& upload) {
        ferry::device_span<int> d(1000);
        hold held(s);
        {
            ferry::pinned_span<int> p(1000, 1, made_on);
            upload(d, p);
        }
        const ferry::pinned_span<int> next(1000, 2, made_on);
        CHECK_FALSE(s.done());
        held.release();
        s.synchronize();
        CHECK(all_equal(contents(d), 1));
    };
    check(other, [&](auto& d, auto& p) { ferry::copy(d, p, s); });
    check(other, [&](auto& d, auto& p) { ferry::copy(d, p.first(1000), s); });
    check(other, [&](auto& d, auto& p) { launch_copy(d.on(s), p.on(s), s); });
    check(s, [&](auto& d, auto& p) { launch_copy(d.on(s), p.view(), s); }); // on its own stream
}

TEST_CASE("a device block is not reused while another stream reads it") {
    const auto check = [](int device_of_b, const auto& read) {
        const ferry::stream a = free_stream();
        const ferry::stream b = free_stream(device_of_b);
        ferry::pinned_span<int> out(50);
        auto x = ferry::device_span<int>(100, 1, a);
        a.synchronize();
        hold held(b);
        read(out, x, b);
        std::thread([&] { x.reset(); }).join();
        const ferry::device_span<int> next(100, 2, a);
        a.synchronize();
        CHECK_FALSE(b.done());
        held.release();
        CHECK(all_equal(out, 1));
    };
    const auto by_copy = [](auto& out, auto& x, auto& b) { ferry::copy(out, x.last(50), b); };
    check(0, by_copy);
    if (has_two_devices()) check(1, by_copy);
    check(0, [](auto& out, auto& x, auto& b) { launch_copy(out.on(b), x.on(b), b); });
}

TEST_CASE("a declaration stands for life, through waits and resizes") {
    const ferry::stream a = free_stream();
    const ferry::stream b = free_stream();
    ferry::pinned_span<int> out(50);
    ferry::device_span<int> x(10, 1, a);
    x.on(b);
    x.resize(100, 1);
    x.wait();
    hold held(b);
    launch_copy(out.on(b), x.view(), b);
    x.reset();
    const ferry::device_span<int> next(100, 2, a);
    a.synchronize();
    held.release();
    CHECK(all_equal(out, 1));
}

TEST_CASE("a reused block is not given to another stream before its own has finished with it" *
          doctest::skip(!has_extensions())) {
    const ferry::stream a = free_stream();
    const ferry::stream b = free_stream();
    ferry::pinned_span<int> out(100);
    auto x = ferry::device_span<int>(100, 1, a);
    hold held(a);
    ferry::copy(out, x, a);
    const int* const address = x.data();
    x.reset();
    ferry::device_span<int> next(100, ferry::no_init, a);
    CHECK(next.data() == address);
    ferry::fill(next, 2, b);
    held.release_soon();
    CHECK(all_equal(out, 1));
}

TEST_CASE_TEMPLATE("a span made with no stream is safe under work that ferry never saw", Owner,
                   ferry::pinned_span<int>, ferry::device_span<int>, ferry::managed_span<int>) {
    const ferry::stream s = free_stream();
    for (const std::size_t n : {100UL, 2 * MiB}) {
        ferry::pinned_span<int> out(100);
        Owner x(n, 1);
        hold held(s);
        launch_copy(out.on(s), x.view(), s);
        held.release_soon();
        x.reset();
        CHECK(held.released());
        CHECK(all_equal(out, 1));
    }
}

TEST_CASE("a view of a span that went back to its arena is refused") {
    const ferry::stream s;
    ferry::device_span<int> x(4, s);
    const auto view = x.view();
    x.reset();
    CHECK_REFUSED(misuse, "owner is gone", ferry::fill(view, 1, s));
}

TEST_CASE("reuse on a stream records no event and allocates nothing" *
          doctest::skip(!has_extensions())) {
    if (!in_own_process()) return;
    faults::install();
    const ferry::stream s;
    ferry::device_span<int>(1000, ferry::no_init, s).reset();
    const std::size_t before = faults::calls() - faults::calls("is_capturing");
    for (int n = 900; n < 1000; ++n) ferry::device_span<int>(n, ferry::no_init, s).reset();
    CHECK(faults::calls() - faults::calls("is_capturing") == before);
}

TEST_CASE("blocks that were dropped in flight on streams that are gone are reused") {
    if (!in_own_process()) return;
    const ferry::stream s = free_stream();
    ferry::device_span<char> d(MiB, s);
    hold held(s);
    for (int i = 0; i < 20; ++i) {
        const std::size_t n = i == 10 ? MiB : KiB;
        ferry::copy(d.first(n), ferry::pinned_span<char>(n, free_stream()), s);
    }
    held.release();
    ferry::device_span<char>(1).reset(); // waits for the device
    const std::size_t before = reserved(space::pinned);
    const ferry::pinned_span<char> next(MiB, s);
    CHECK(reserved(space::pinned) == before);
}

TEST_CASE("trim frees an idle segment only after the work that still uses it") {
    if (!in_own_process()) return;
    const ferry::stream s = free_stream();
    ferry::device_span<int> d(1000, s);
    s.synchronize();
    hold held(s);
    ferry::fill(d, 1, s);
    d.reset();
    held.release_soon();
    ferry::trim();
    CHECK(held.released());
}

TEST_CASE("stats are exact, and trim returns all idle memory") {
    if (!in_own_process()) return;
    const ferry::stream s;
    {
        const ferry::device_span<char> pooled(1001, s);
        const ferry::device_span<char> plain(10);
        const ferry::pinned_span<char> pinned(77, s);
        const ferry::managed_span<char> managed(5, s);
        CHECK(in_use(space::device) == 1011);
        CHECK(in_use(space::pinned) == 77);
        CHECK(in_use(space::managed) == 5);
        CHECK(reserved(space::device) >= 1011);
        const auto staged = ferry::to_device(counting(4 * MiB), ferry::stream());
    }
    ferry::trim();
    for (const space where : {space::host, space::pinned, space::device, space::managed}) {
        CHECK(in_use(where) == 0);
        CHECK(reserved(where) == 0);
    }
    CHECK(ferry::stats(space::device).peak_reserved >= 16 * MiB);
}

namespace {

/// The bytes that `make` got before the device refused.
template <class Make> std::size_t fill_device(const Make& make) {
    std::size_t total = 0;
    try {
        for (;;) total += make();
    } catch (const ferry::out_of_memory&) {
        return total;
    }
}

} // namespace

TEST_CASE("after small blocks have filled the device, one large block fits" *
          doctest::skip(!has_extensions())) {
    if (!in_own_process({"FERRY_CPU_MEMORY=256M"})) return;
    const std::array streams{free_stream(), free_stream(), free_stream()};
    const std::size_t small = on_cpu() ? MiB : 64 * MiB;
    for (const bool pooled : {true, false}) {
        std::vector<ferry::device_span<char>> spans;
        const std::size_t total = fill_device([&] {
            return spans.emplace_back(small, ferry::no_init, streams[spans.size() % 3]).size();
        });
        spans.clear();
        const std::size_t large = total - 4 * small;
        CHECK_NOTHROW(pooled ? ferry::device_span<char>(large, ferry::no_init, streams[0])
                             : ferry::device_span<char>(large, ferry::no_init));
    }
}

TEST_CASE("running out of memory gives the bytes asked, in use and stranded") {
    if (!in_own_process()) return;
    const ferry::stream s;
    const ferry::device_span<char> some(3 * MiB);
    CHECK_THROWS_WITH_AS(
        ferry::device_span<char>(1ULL << 46),
        doctest::Contains("asked for 70368744177664 bytes (64.0 TiB), with 3.0 MiB "
                          "in use and 0 B stranded"),
        ferry::out_of_memory);
    CHECK_THROWS_AS(ferry::device_span<char>(1ULL << 46, s), ferry::out_of_memory);
    CHECK_THROWS_AS(ferry::pinned_span<char>(1ULL << 46, s), ferry::out_of_memory);
}

TEST_CASE("when geometric growth does not fit, the exact size still does" *
          doctest::skip(!on_cpu())) {
    if (!in_own_process({"FERRY_CPU_MEMORY=100M"})) return;
    ferry::device_span<char> x(45 * MiB, 'x');
    x.resize(46 * MiB);
    CHECK(x.capacity() == 46 * MiB);
    CHECK(x.read(45 * MiB - 1) == 'x');
}

TEST_CASE("the streams' arenas share one limit, and each gives way in its own calls" *
          doctest::skip(!on_cpu())) {
    if (!in_own_process({"FERRY_CPU_MEMORY=256M"})) return; // a budget of 8 MiB
    faults::install();
    const auto churn = [](const ferry::stream& s, int blocks) {
        std::vector<ferry::device_span<char>> spans;
        for (int i = 0; i < blocks; ++i) spans.emplace_back(64 * KiB, ferry::no_init, s);
        spans.clear();
        s.synchronize();
    };
    const ferry::stream first;
    const ferry::stream second;
    churn(first, 1000);
    CHECK(reserved(space::device) <= 8 * MiB);
    CHECK(reserved(space::device) >= 4 * MiB);
    for (int round = 0; round < 10; ++round) {
        churn(second, 30);
        first.synchronize();
    }
    const std::size_t misses = faults::calls("allocate_async");
    churn(second, 30);
    CHECK(faults::calls("allocate_async") == misses);
    CHECK(reserved(space::device) <= 8 * MiB);
}

TEST_CASE("a destroyed stream keeps no memory" * doctest::skip(!has_extensions())) {
    if (!in_own_process()) return;
    faults::install();
    std::optional<ferry::stream> s(std::in_place);
    ferry::device_span<int> survivor(100, *s);
    ferry::device_span<int>(100, *s).reset();
    s.reset();
    CHECK(faults::memory_outstanding() == 1);
    survivor.reset();
    CHECK(faults::memory_outstanding() == 0);
}

TEST_CASE("locked memory stays bounded when the host runs ahead of the stream") {
    if (!in_own_process()) return;
    const ferry::stream s = free_stream();
    ferry::device_span<char> d(8 * MiB);
    const auto one_step = [&](int i) {
        const ferry::pinned_span<char> p(d.size(), static_cast<char>(i), s);
        ferry::copy(d, p, s);
    };
    std::atomic<int> made = 0;
    hold held(s);
    std::thread producer([&] {
        while (made < 100) one_step(++made);
    });
    for (int seen = -1; seen != made; std::this_thread::sleep_for(300ms)) seen = made;
    CHECK(made < 100);
    held.release();
    producer.join();
    CHECK(d.read(0) == 100);
    CHECK(ferry::stats(space::pinned).peak_reserved <= 256 * MiB + 8 * MiB);
}

TEST_CASE("after a million steps of a trace, little more is reserved than was live" *
          doctest::skip(!has_extensions())) {
    if (!in_own_process({"FERRY_CPU_MEMORY=8G"})) return;
    const ferry::stream s;
    std::mt19937 random(1);
    std::uniform_real_distribution<double> exponent(8, under_sanitizer() ? 16 : 22);
    std::vector<ferry::device_span<char>> live(1000);
    std::size_t bytes = 0;
    std::size_t peak = 0;
    for (int step = 0; step < 1'000'000; ++step) {
        auto& slot = live[random() % live.size()];
        bytes -= slot.size();
        slot = {static_cast<std::size_t>(std::exp2(exponent(random))), ferry::no_init, s};
        peak = std::max(peak, bytes += slot.size());
    }
    s.synchronize();
    CHECK(in_use(space::device) == bytes);
    CHECK(reserved(space::device) <= peak * 13 / 10 + (on_cpu() ? 0 : 64 * MiB)); // pools round up
}

TEST_CASE("a device with no pool still recycles safely") {
    if (!in_own_process()) return;
    faults::install();
    faults::remove_pool();
    const ferry::stream s = free_stream();
    ferry::pinned_span<int> out(100);
    hold held(s);
    ferry::copy(out, ferry::device_span<int>(100, 1, s), s);
    ferry::device_span<int>(100, 2, s).reset();
    CHECK_FALSE(s.done());
    held.release();
    CHECK(all_equal(out, 1));
    s.synchronize();
    const std::size_t allocations = faults::calls("allocate");
    ferry::copy(out, ferry::device_span<int>(100, s));
    CHECK(all_equal(out, 0));
    CHECK(faults::calls("allocate") == allocations);
    CHECK(faults::calls("allocate_async") == 0);
}

TEST_CASE("a span resized on another stream comes after its block's last owner") {
    const ferry::stream a = free_stream();
    const ferry::stream b = free_stream();
    ferry::pinned_span<int> out(100);
    auto last = ferry::device_span<int>(100, 1, a);
    ferry::device_span<int> next(0, a);
    hold held(a);
    ferry::copy(out, last, a);
    last.reset();
    next.resize_discard(100, b);
    ferry::fill(next, 2, b);
    held.release_soon();
    CHECK(all_equal(out, 1));
}

TEST_CASE("a pooled pinned block is reused at every size") {
    const ferry::stream s;
    for (std::size_t size = 3 * MiB; size < 9 * MiB; size += MiB / 2) {
        ferry::pinned_span<char>(size, ferry::no_init, s).reset();
        const std::size_t before = reserved(space::pinned);
        ferry::pinned_span<char>(size, ferry::no_init, s).reset();
        CHECK(reserved(space::pinned) == before);
    }
}

TEST_CASE("a pooled span past the idle limit is dropped without waiting" *
          doctest::skip(!has_extensions() || under_sanitizer())) {
    const ferry::stream s = free_stream();
    ferry::pinned_span<char> large(GiB + 1, ferry::no_init, s);
    const std::size_t with_it = reserved(space::pinned);
    hold held(s);
    large.reset();
    CHECK_FALSE(s.done());
    held.release();
    ferry::trim();
    CHECK(reserved(space::pinned) < with_it - GiB);
}

TEST_CASE("idle staging memory is given back before out_of_memory is thrown" *
          doctest::skip(!has_extensions())) {
    if (!in_own_process()) return;
    faults::install();
    const std::vector<int> values = counting(MiB);
    ferry::device_span<int> d(2 * MiB);
    ferry::copy(ferry::as_grid(d, {MiB}, {2}), values);
    REQUIRE(reserved(space::pinned) != 0);
    faults::fail_always("allocate", faults::kind::out_of_memory);
    CHECK_THROWS_AS(ferry::pinned_span<int>(1), ferry::out_of_memory);
    CHECK(reserved(space::pinned) == 0);
}
