// Rules 3, 4 and 6: what a call waits for, and what it does not.

#include <memory_resource>

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("ordering");

TEST_CASE("a vector may be overwritten on the line after its upload") {
    const ferry::stream s = free_stream();
    for (const std::size_t bytes : {KiB, 60 * KiB, 200 * KiB, 1536 * KiB, 64 * MiB}) {
        const std::vector<int> original = counting(bytes / sizeof(int));
        ferry::device_span<int> d(original.size());
        const auto upload_and_spoil = [&](std::span<int> source) {
            std::ranges::copy(original, source.begin());
            ferry::fill(d, 0);
            hold held(s);
            held.release_soon();
            ferry::copy(d, source, s);
            std::ranges::fill(source, -1);
            CHECK(contents(d) == original);
        };
        std::vector<int> pageable(original.size());
        ferry::pinned_span<int> locked(original.size());
        upload_and_spoil(pageable);
        upload_and_spoil(locked);
    }
}

TEST_CASE("a small upload does not wait for its stream, and has read the vector" *
          doctest::skip(!has_extensions())) {
    const ferry::stream s = free_stream();
    constexpr std::size_t n = 50'000;
    const std::vector<int> original = counting(2 * n);
    std::vector<int> v = original;
    std::vector<ferry::device_span<int>> targets;
    for (int i = 0; i < 4; ++i) targets.emplace_back(n, s);
    const auto upload_and_spoil = [&](const auto& upload) {
        v = original;
        upload();
        std::ranges::fill(v, -1);
    };
    ferry::batch few;
    ferry::batch many;
    few.add(targets[2].first(100), std::span(v).first(100));
    for (std::size_t i = 0; i < n; i += 100)
        many.add(targets[3].subspan(i, 100), std::span(v).subspan(i, 100));

    hold held(s);
    upload_and_spoil([&] { ferry::copy(targets[0], std::span(v).first(n), s); });
    upload_and_spoil(
        [&] { ferry::copy(targets[1].first(1000), ferry::as_grid(v, {1000}, {2}), s); });
    upload_and_spoil([&] { ferry::copy(few, s); });
    upload_and_spoil([&] { ferry::copy(many, s); });
    CHECK_FALSE(s.done());
    held.release();
    CHECK(contents(targets[0]) == counting(n));
    CHECK(targets[1].read(999) == 1999);
    CHECK(contents(targets[2].first(100)) == counting(100));
    CHECK(contents(targets[3]) == counting(n));
}

TEST_CASE("resize_discard with no stream is done on return, though the block comes from a stream" *
          doctest::skip(!has_extensions())) {
    const ferry::stream a = free_stream();
    ferry::pinned_span<int> out(100);
    auto last = ferry::device_span<int>(100, 1, a);
    ferry::device_span<int> next(0, a);
    hold held(a);
    ferry::copy(out, last, a);
    last.reset();
    held.release_soon();
    next.resize_discard(100);
    CHECK(held.released());
    ferry::fill(next, 2, free_stream());
    CHECK(all_equal(out, 1));
}

TEST_CASE("an upload sees what a host function before it wrote") {
    const ferry::stream s;
    const ferry::stream second;
    const ferry::stream follower = free_stream();
    for (const std::size_t n : {10UL, 40'000UL, 1'000'000UL}) {
        std::vector<int> v(n);
        ferry::device_span<int> d(n);
        const auto write_later = [&](int value) {
            s.enqueue([&v, value] {
                std::this_thread::sleep_for(30ms);
                std::ranges::fill(v, value);
            });
        };
        write_later(1);
        ferry::copy(d, v, s);
        CHECK(all_equal(contents(d), 1));
        write_later(2);
        follower.wait(s);
        ferry::copy(d, v, follower);
        CHECK(all_equal(contents(d), 2));
        write_later(3);
        ferry::copy(d, v);
        CHECK(all_equal(contents(d), 3));
        write_later(5);
        ferry::fill(d, 0, nullptr); // on the default stream, which joins the blocking ones
        ferry::copy(d, v, second);
        CHECK(all_equal(contents(d), 5));
        if (on_cuda()) {
            write_later(6);
            ferry::copy(d, v, s.native());
            CHECK(all_equal(contents(d), 6));
        }
        write_later(4);
        CHECK(all_equal(contents(v), 4));
    }
}

TEST_CASE_TEMPLATE("an owner waits for a download before the host reads it", Owner,
                   ferry::pinned_span<int>, ferry::managed_span<int>) {
    const ferry::stream s = free_stream();
    const ferry::device_span<int> d(100, 7);
    const std::vector<std::function<int(Owner&)>> reads{
        [](Owner& y) { return y[0]; }, [](Owner& y) { return *y.begin(); },
        [](Owner& y) { return *y.data(); }, [](Owner& y) { return y.view()[0]; },
        [](Owner& y) { return std::span<const int>(y)[0]; }};
    bool pooled = false;
    for (const auto& read : reads) {
        pooled = !pooled;
        Owner y = pooled ? Owner(100, s) : Owner(100);
        hold held(s);
        ferry::copy(y.first(50), d.first(50), s);
        held.release_soon();
        CHECK(read(y) == 7);
    }
}

TEST_CASE("an owner waits for a declared kernel, and a view does not") {
    const ferry::stream s = free_stream();
    ferry::pinned_span<int> x(4, 1);
    const auto view = x.view();
    hold held(s);
    launch_add(x.on(s), 1, s);
    CHECK(x.first(2).size() == 2);
    CHECK(view[0] == 1);
    held.release_soon();
    CHECK(x[0] == 2);
}

TEST_CASE("an owner waits for its own copy only, so two of them make a double buffer") {
    const ferry::stream s = free_stream();
    ferry::pinned_span<int> a(4, 1);
    ferry::pinned_span<int> b(4, 2);
    ferry::device_span<int> d(4);
    ferry::copy(d, a, s);
    const hold held(s);
    ferry::copy(d, b, s);
    a[0] = 3;
    CHECK_FALSE(s.done());
}

TEST_CASE("calls on a stream do not wait for it") {
    const ferry::stream s = free_stream();
    ferry::pinned_span<int> p(64, 1);
    ferry::pinned_span<int> q(64);
    ferry::device_grid<double, 2> g({32, 32});
    ferry::device_grid<double, 2> t({32, 32});
    hold held(s);
    {
        ferry::device_span<int> d(64, 9, s);
        ferry::copy(q, p, s);
        ferry::fill(p, 5, s);
        ferry::copy(d, q, s);
        d.resize(1000, s);
        ferry::copy(t, g.transposed(), s);
        ferry::copy(p.first(32), d.first(32), s);
    }
    CHECK_FALSE(s.done());
    held.release();
    CHECK(p[0] == 1);
    CHECK(p[32] == 5);
}

TEST_CASE("a call with no stream is done on return, for any stream") {
    const ferry::stream s = free_stream();
    constexpr std::size_t n = 16 * MiB;
    ferry::pinned_span<int> tail(1, -1);
    ferry::device_span<int> d(n, 3);
    ferry::copy(tail, ferry::device_view<int>(d.data() + n - 1, 1), s);
    CHECK(tail[0] == 3);

    const ferry::stream blocking;
    hold held(blocking); // the default stream, and so the upload, comes after this
    held.release_soon();
    ferry::copy(d.last(1), std::vector{4});
    CHECK(held.released());
    ferry::copy(tail, d.last(1), s);
    CHECK(tail[0] == 4);
}

TEST_CASE("work that the host does for a stream still comes after the default stream" *
          doctest::skip(!has_extensions())) {
    const ferry::stream s;
    ferry::pinned_span<int> p(4, 1);
    ferry::pinned_span<int> q(4);
    std::vector<int> plain(4);
    const auto view = p.view();
    behind_default_stream(view, [&] { ferry::copy(plain, view, s); });
    CHECK(all_equal(plain, 2));
    behind_default_stream(view, [&] { ferry::copy(q, view, s); });
    CHECK(all_equal(q, 3));
    behind_default_stream(view, [&] {
        ferry::copy(p, p, s); // as a zero-copy mirror's download
        CHECK(p[0] == 4);
    });
}

TEST_CASE("a call with no stream comes after work on its operands") {
    const ferry::stream s = free_stream();
    ferry::device_span<int> d(4, 1);
    SUBCASE("a declared kernel") {
        hold held(s);
        launch_add(d.on(s), 1, s);
        held.release_soon();
        CHECK(all_equal(contents(d), 2));
    }
    SUBCASE("a kernel declared on a view") {
        hold held(s);
        launch_add(d.last(2).on(s), 1, s);
        held.release_soon();
        CHECK(d.read(3) == 2);
    }
    SUBCASE("a fill, even if the copy is empty") {
        hold held(s);
        ferry::fill(d, 5, s);
        held.release_soon();
        ferry::copy(d.first(0), d.first(0));
        CHECK(held.released());
    }
}

TEST_CASE("a call with no stream does not wait for unrelated work") {
    const ferry::stream s = free_stream();
    ferry::device_span<int> d(MiB);
    ferry::device_span<int> e(MiB);
    std::vector<int> v = counting(MiB);
    ferry::copy(e, d, s);
    s.synchronize();
    const hold held(s);
    ferry::copy(d, v);
    ferry::copy(v, e);
    CHECK_FALSE(s.done());
    CHECK(all_equal(v, 0));
}

TEST_CASE("another stream comes after a span's initialisation") {
    const ferry::stream a = free_stream();
    const ferry::stream b = free_stream();
    ferry::pinned_span<int> by_copy(64, -1);
    ferry::pinned_span<int> by_kernel(64, -1);
    std::array dirt{ferry::device_span<int>(64, 99, a), ferry::device_span<int>(64, 99, a)};
    a.synchronize();
    dirt = {};

    hold held(a);
    const ferry::device_span<int> x(64, a);
    const ferry::device_span<int> y(64, a);
    SUBCASE("in a copy") {
        ferry::copy(by_copy, x, b);
        held.release_soon();
        CHECK(all_equal(by_copy, 0));
    }
    SUBCASE("in a kernel") {
        launch_copy(by_kernel.on(b), y.on(b), b);
        held.release_soon();
        CHECK(all_equal(by_kernel, 0));
    }
}

TEST_CASE("resizing keeps what a kernel on another stream is still writing") {
    const ferry::stream a = free_stream();
    const ferry::stream b = free_stream();
    const auto check = [&](ferry::device_span<int> x, const auto&... on) {
        hold held(b);
        launch_add(x.on(b), 1, b);
        held.release_soon();
        x.resize(100'000, on...);
        CHECK(contents(x.first(4)) == std::vector(4, 2));
    };
    check({4, 1});
    check({4, 1, a});
    check({4, 1, a}, a);
}

TEST_CASE("const use of an owner from several threads is safe") {
    const ferry::stream s = free_stream();
    ferry::pinned_span<int> y(64);
    hold held(s);
    ferry::fill(y, 6, s);
    held.release_soon();
    std::vector<std::future<int>> sums;
    for (int i = 0; i < 4; ++i) {
        sums.push_back(std::async(std::launch::async, [&shared = std::as_const(y)] {
            return shared[0] + ferry::to_device(shared, free_stream()).read(1);
        }));
    }
    for (auto& sum : sums) CHECK(sum.get() == 12);
}

TEST_CASE_TEMPLATE("a mirror gives the kernel's result in either mode", Mode, ferry::separate,
                   ferry::zero_copy) {
    const ferry::stream s = free_stream();
    ferry::mirror<int, Mode> m(4, 1, s);
    CHECK((m.device().data() == m.host().data()) == std::same_as<Mode, ferry::zero_copy>);
    m.host()[0] = 5;
    m.upload(s);
    {
        hold held(s);
        launch_add(m.device(), 1, s); // not declared: only the download makes the host wait
        m.download(s);
        held.release_soon();
        CHECK(contents(std::span(m.host())) == std::vector{6, 2, 2, 2});
    }
    m.resize(6, 9, s);
    m.host()[5] = 0;
    m.upload(5, 1, s);
    launch_add(m.on(s), 1, s);
    m.download();
    CHECK(contents(m.host()) == std::vector{7, 3, 3, 3, 10, 1});
    CHECK_REFUSED(out_of_range, "offset 5", m.download(5, 2));
    CHECK_THROWS_AS(m.resize(1ULL << 46), ferry::out_of_memory);
    CHECK(m.size() == 6);
    CHECK(m.device().size() == 6);
}

TEST_CASE("a plain owner whose pages are locked is still touched only during the call") {
    const ferry::stream s = free_stream();
    ferry::pinned_span<std::byte> arena(1000);
    std::pmr::monotonic_buffer_resource locked(arena.data(), arena.size());
    ferry::host_span<int, std::pmr::polymorphic_allocator<int>> h(100, 1, &locked);
    ferry::device_span<int> d(100);
    hold held(s);
    held.release_soon();
    ferry::copy(d, h, s);
    h[0] = 2;
    CHECK(all_equal(contents(d), 1));
    CHECK(ferry::is_pinned(h));
}

TEST_CASE("a plain owner made on a stream outlives that stream's host functions") {
    const ferry::stream s;
    std::atomic<bool> written = false;
    {
        ferry::host_span<int> h(100, s);
        s.enqueue([&written, view = h.view()] {
            std::this_thread::sleep_for(50ms);
            view[0] = 1;
            written = true;
        });
    }
    CHECK(written);
}

TEST_CASE("rows of a vector may be overwritten on the line after their upload") {
    const ferry::stream s = free_stream();
    for (const std::size_t width : {3, 4}) {
        std::vector<int> v(8000, 1);
        ferry::device_span<int> d(1000 * width);
        hold held(s);
        held.release_soon();
        ferry::copy(ferry::as_grid(d, {1000, width}), ferry::as_grid(v, {1000, width}, {8, 1}), s);
        std::ranges::fill(v, -1);
        CHECK(all_equal(contents(d), 1));
    }
}

TEST_CASE("a strided copy into a plain range of managed memory is done on return") {
    const ferry::stream s = free_stream();
    std::vector<int, ferry::managed_allocator<int>> m(15);
    const std::vector<int> v(15, 7);
    const std::vector<int> zeros(15);
    const auto copy_from = [&](const std::vector<int>& from) {
        ferry::copy(ferry::as_grid(m, {3, 5}), ferry::as_grid(from, {5, 3}).transposed(), s);
    };
    copy_from(zeros);
    s.synchronize();
    keep_busy(s);
    copy_from(v);
    CHECK(all_equal(m, 7));
}

TEST_CASE("a host span is resized after its own stream's host functions") {
    const ferry::stream s = free_stream();
    ferry::host_span<int> h(10, s);
    s.enqueue([v = h.view()] {
        std::this_thread::sleep_for(50ms);
        v[0] = 7;
    });
    h.resize(1000);
    CHECK(h[0] == 7);
}
