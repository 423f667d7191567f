#include "support/prelude.hpp"

TEST_SUITE_BEGIN("streams");

TEST_CASE("an event orders one stream after another, and times it") {
    const ferry::stream a = free_stream();
    const ferry::stream b{{.priority = -1, .non_blocking = true}};
    std::atomic<bool> ran = false;
    const ferry::event start = a.record();
    start.synchronize();
    hold held(a);
    const ferry::event stop = a.record();
    b.wait(stop);
    b.enqueue([&] { ran = true; });
    std::this_thread::sleep_for(20ms);
    CHECK_FALSE(stop.done());
    CHECK_FALSE(ran);
    held.release();
    b.synchronize();
    CHECK(ran);
    CHECK(a.done());
    CHECK(elapsed(start, stop) >= 19);
    CHECK(ferry::event().done());
    CHECK_REFUSED(misuse, "record()", elapsed(start, ferry::event()));
}

TEST_CASE("a moved-from stream, or one on no device, is refused") {
    ferry::stream a;
    const ferry::stream b = std::move(a);
    // NOLINTNEXTLINE(bugprone-use-after-move)
    CHECK_REFUSED(misuse, "moved from", ferry::device_span<int>(1, a));
    CHECK_REFUSED(out_of_range, "no device 99", ferry::stream({.device = 99}));
}

TEST_CASE("the cpu back end has no native handles" * doctest::skip(!on_cpu())) {
    const ferry::stream s;
    ferry::device_span<int> d(1);
    CHECK_REFUSED(backend, "no native streams", s.native());
    CHECK_REFUSED(backend, "no native streams",
                  ferry::fill(d, 1, reinterpret_cast<ferry::native_stream>(&d)));
    ferry::fill(d, 2, nullptr);
    CHECK(d.read(0) == 2);
}

TEST_CASE("a host function's exception comes out of the next synchronize") {
    const ferry::stream s;
    s.enqueue([token = std::make_unique<int>(1)] { throw std::logic_error("from the stream"); });
    CHECK_THROWS_WITH(s.synchronize(), "from the stream");
    CHECK_NOTHROW(s.synchronize());

    ferry::device_span<int> d(1);
    s.enqueue([&] { ferry::fill(d, 1); });
    CHECK_REFUSED(misuse, "host function", s.synchronize());
}

TEST_CASE("a host function reads and drops owners without calling the driver") {
    if (!in_own_process()) return;
    faults::install();
    const ferry::stream s = free_stream();
    std::atomic<bool> stop = false;
    std::thread allocating([&] {
        const ferry::stream mine = free_stream();
        while (!stop) const ferry::device_span<int> churn(100, mine);
    });
    int sum = 0;
    for (int i = 0; i < 20; ++i) {
        ferry::pinned_span<int> y(4);
        ferry::device_span<int> d(4, 1, s);
        ferry::copy(y, d, s);
        s.enqueue([&sum, y = std::move(y), d = std::move(d), other = ferry::stream(),
                   e = s.record(), plain = ferry::device_span<int>(4)]() mutable {
            sum += y[0];
            plain.reset();
        });
    }
    s.synchronize();
    stop = true;
    allocating.join();
    ferry::trim();
    CHECK(sum == 20);
    CHECK(faults::calls_from_host_functions() == 0);
    CHECK(faults::memory_outstanding() == 0);
}

TEST_CASE("a span outlives the stream that it was made on") {
    auto x = [] {
        const ferry::stream s = free_stream();
        return ferry::device_span<int>(100, 4, s);
    }();
    x.resize(1000, 4);
    CHECK(all_equal(contents(x), 4));
}

TEST_CASE("a new stream gets no block that a destroyed, busy stream still uses") {
    ferry::pinned_span<int> out(64);
    std::optional<ferry::stream> old = free_stream();
    auto x = ferry::device_span<int>(64, 1, *old);
    old->synchronize();
    hold held(*old);
    ferry::copy(out, x, *old);
    x.reset();
    old.reset();

    const ferry::stream young = free_stream();
    const ferry::device_span<int> y(64, 2, young);
    held.release_soon();
    young.synchronize();
    CHECK(all_equal(out, 1));
}

TEST_CASE("a thread that waits for a stream never runs its host functions") {
    const ferry::stream s;
    for (int i = 0; i < 200; ++i) {
        std::thread::id runner;
        s.enqueue([&] { runner = std::this_thread::get_id(); });
        s.synchronize();
        REQUIRE(runner != std::this_thread::get_id());
    }
}

namespace {

/// A user's own verb, which takes whatever ferry's do and reports its caller's line.
void upload_twice(ferry::device_view<int> dst, const std::vector<int>& src,
                  ferry::stream_ref s = {}, ferry::call_site site = {}) {
    ferry::copy(dst.first({src.size(), site}), src, s, site);
    ferry::copy(dst.subspan({src.size(), site}), src, s, site);
}

} // namespace

TEST_CASE("a user's function can pass a stream and a call site on") {
    const ferry::stream s;
    ferry::device_span<int> d(4);
    upload_twice(d.view(), {1, 2});
    CHECK(contents(d) == std::vector{1, 2, 1, 2});
    upload_twice(d.view(), {3, 4}, s);
    CHECK(contents(d) == std::vector{3, 4, 3, 4});
    const std::string here = "streams_test.cpp:" + std::to_string(__LINE__ + 1);
    CHECK_REFUSED(size_mismatch, here, upload_twice(d.view(), {1}));
    CHECK_FALSE(ferry::stream_ref());
    CHECK(ferry::stream_ref(s));
    CHECK(ferry::stream_ref(nullptr));
    CHECK(ferry::stream_ref().native() == nullptr);
}

TEST_CASE("an owner made through a stream_ref is on that stream, or on none") {
    const ferry::stream s = free_stream();
    const ferry::stream_ref none;
    const ferry::stream_ref given = s;
    CHECK(contents(ferry::device_span<int>(2, 7, none)) == std::vector{7, 7});
    const ferry::mirror<int> both(2, 5, given);
    CHECK(both.host()[1] == 5);
    const hold held(s);
    // With no stream, their destructors would wait.
    CHECK(ferry::device_span<int>(2, given).size() == 2);
    CHECK(ferry::device_grid<int, 2>({2, 3}, ferry::no_init, given).size() == 6);
    CHECK_FALSE(s.done());
}
