// for_each_index, which shares all but its last step with launch.

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("launch");

TEST_CASE_TEMPLATE("an owner waits for its kernel, and for nothing later", Owner,
                   ferry::pinned_span<int>, ferry::managed_span<int>) {
    const ferry::stream s = free_stream();
    Owner x(1000, 1);
    hold before(s);
    add_tracked(x, 1, s);
    const hold after(s);
    before.release_soon();
    CHECK(all_equal(x, 2));
    CHECK_FALSE(s.done());
}

TEST_CASE("a view, a part and a mirror among the arguments are noted as their owners") {
    const ferry::stream s = free_stream();
    ferry::mirror<int, ferry::zero_copy> m(4, 1);
    const ferry::device_view<int> view = m.device();
    const auto part = m.host().first(2);
    hold held(s);
    SUBCASE("a view") { add_tracked(view, 1, s); }
    SUBCASE("a part") { add_tracked(part, 1, s); }
    SUBCASE("a mirror") { add_tracked(m, 1, s); }
    held.release_soon();
    CHECK(m.host()[0] == 2);
}

TEST_CASE("an argument's memory is not reused under the kernel") {
    const ferry::stream home = free_stream();
    const ferry::stream s = free_stream();
    ferry::pinned_span<int> out(100);
    auto source = ferry::device_span<int>(100, 5, home);
    hold held(s);
    copy_tracked(out.view(), source.view(), s);
    source.reset();
    const ferry::device_span<int> next(100, 9, home);
    home.synchronize();
    held.release();
    CHECK(all_equal(out, 5));
}

TEST_CASE("a kernel comes after its arguments' initialisation on another stream") {
    const ferry::stream home = free_stream();
    const ferry::stream s = free_stream();
    ferry::pinned_span<int> out(64, -1);
    ferry::device_span<int>(64, 99, home).wait();
    hold held(home);
    const ferry::device_span<int> x(64, home);
    held.release_soon();
    copy_tracked(out.view(), x.view(), s);
    CHECK(all_equal(out, 0));
}

TEST_CASE("with no stream a kernel follows its arguments' work, and is done on return") {
    const ferry::stream s = free_stream();
    ferry::pinned_span<int> p(4);
    hold held(s);
    ferry::fill(p, 4, s);
    held.release_soon();
    add_tracked(p, 1, {});
    CHECK(p.unsynchronized()[3] == 5);
}

TEST_CASE("the count may be 0, and not negative") {
    const ferry::stream s;
    ferry::device_span<int> seen(2, s);
    mark_ends(seen.view(), 0, s);
    CHECK(contents(seen) == std::vector{0, 0});
    mark_ends(seen.view(), 257, s);
    CHECK(contents(seen) == std::vector{1, 1});
    CHECK_REFUSED(out_of_range, "-1", ferry::for_each_index(s, -1, [](std::size_t) {}));
}

TEST_CASE("the count may be over 2^32" * doctest::skip(!on_cuda())) {
    ferry::device_span<int> seen(2);
    mark_ends(seen.view(), (std::size_t{1} << 32) + 5, {});
    CHECK(contents(seen) == std::vector{1, 1});
}

TEST_CASE("a kernel can iterate over a device view") {
    const ferry::stream s;
    ferry::device_span<int> total(1, s);
    const auto values = ferry::to_device(counting(100), s);
    sum_tracked(total.view(), values.view(), s);
    CHECK(total.read(0) == 5050);
    static_assert(std::ranges::random_access_range<ferry::device_view<int>>);
    static_assert(!std::is_constructible_v<std::span<int>, ferry::device_view<int>>);
}

TEST_CASE("the host cannot iterate over a device view, in any build") {
    if (const auto child = rerun()) {
        CHECK(child->status != 0);
        CHECK_SAYS(child->output, "launch_test.cpp:");
        CHECK_SAYS(child->output, "to_vector()");
        return;
    }
    const ferry::device_span<int> d(4);
    for (const int value : d.view()) CHECK(value == 0);
}

TEST_CASE("from a file that no device compiler saw, it is a loop or an error") {
    const ferry::stream s;
    ferry::device_grid<int, 2> g({3, 2}, s);
    const auto run = [&] {
        ferry::for_each_index(
            s, 3,
            [](std::size_t i, auto grid, int step) { grid(i, 1) = step * static_cast<int>(i); }, g,
            10);
    };
    if (on_cuda() || on_hip() || !has_graphs()) {
        CHECK_REFUSED(misuse, "no device compiler", run());
    } else {
        run();
        CHECK(contents(g) == std::vector{0, 0, 0, 10, 0, 20});
    }
}

TEST_CASE("a loop that throws has faulted the device" * doctest::skip(!on_cpu())) {
    if (const auto child = rerun()) {
        CHECK(child->status == 0);
        CHECK_SAYS(child->output, "does not fit in 4");
        return;
    }
    const ferry::stream s;
    ferry::device_span<int> d(4, s);
    ferry::for_each_index(s, 1, [](std::size_t, auto view) { (void)view.first(5); }, d);
    CHECK_REFUSED(device_fault, "faulted", s.synchronize());
}

TEST_CASE("the checker follows kernels") {
    if (!in_own_process({"FERRY_CHECK=1"})) return;
    const ferry::stream a = free_stream();
    const ferry::stream b = free_stream();
    ferry::device_span<int> x(8);
    ferry::device_span<int> y(8);
    ferry::device_span<int> z(8);
    copy_tracked(y.view(), x.view(), a);
    copy_tracked(z.view(), x.view(), b); // two readers
    CHECK_REFUSED(misuse, "while the kernel at launch_test.cpp", add_tracked(x, 1, b));
    CHECK_REFUSED(misuse, "may still be writing", ferry::copy(z, y, b));
    b.wait(a);
    add_tracked(x, 1, b);
}

TEST_CASE("the checker follows graphs, inside and out" * doctest::skip(!has_graphs())) {
    if (!in_own_process({"FERRY_CHECK=1"})) return;
    const ferry::stream a = free_stream();
    const ferry::stream b = free_stream();
    ferry::device_span<int> x(8);
    const ferry::graph g = a.capture([&] {
        b.wait(a);
        ferry::fill(x.first(4), 1, a);
        CHECK_REFUSED(misuse, "race", add_tracked(x, 1, b));
        ferry::fill(x.subspan(4, 2), 2, b);
        a.wait(b);
    });
    ferry::fill(x, 0, b); // nothing has run yet
    CHECK_REFUSED(misuse, "captured at launch_test.cpp", g.launch(a));
    a.wait(b);
    g.launch(a);
    ferry::fill(x.last(2), 3, b);
    CHECK_REFUSED(misuse, "the graph::launch at launch_test.cpp", ferry::fill(x.first(1), 0, b));
    CHECK(contents(x) == std::vector{1, 1, 1, 1, 2, 2, 3, 3});

    ferry::fill(x, 4, b);
    const ferry::event filled = b.record();
    a.capture([&] {
         a.wait(filled); // the host waits
         add_tracked(x, 1, a);
     }).launch(a);
}

TEST_CASE("the checker knows that a host access has waited for a declared stream") {
    if (!in_own_process({"FERRY_CHECK=1"})) return;
    const ferry::stream a = free_stream();
    ferry::pinned_span<int> p(1);
    ferry::device_span<int> d(1);
    p.on(a);
    CHECK(p[0] == 0);
    ferry::fill(d, 1, a);
    CHECK(p[0] == 0);
    CHECK(d.read(0, free_stream()) == 1);
    p.on(a);
    p.done_on(a);
    ferry::fill(d, 2, a);
    p.wait();
    CHECK_REFUSED(misuse, "race", d.read(0, free_stream()));
}

TEST_CASE("the profile has kernels, and points to a loop that asks a declared stream") {
    if (const auto child = rerun({"FERRY_PROFILE=1"})) {
        CHECK_SAYS(child->output, "for_each_index kernel");
        CHECK_SAYS(child->output, "1000 host accesses");
        return;
    }
    const ferry::stream s;
    ferry::pinned_span<int> p(1000);
    add_tracked(p, 1, s);
    p.on(s);
    s.synchronize();
    for (std::size_t i = 0; i < p.size(); ++i) ++p[i];
}
