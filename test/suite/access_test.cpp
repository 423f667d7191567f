// Rule 6 for declarations and parts: the host never reads too early.

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("access");

using pinned_part = decltype(std::declval<ferry::pinned_span<int>&>().first(1));
static_assert(std::is_trivially_copyable_v<pinned_part>);
static_assert(std::ranges::contiguous_range<pinned_part> &&
              std::ranges::borrowed_range<pinned_part>);
static_assert(std::same_as<decltype(std::declval<ferry::device_span<int>&>().first(1)),
                           ferry::device_view<int>>);
static_assert(!std::is_convertible_v<pinned_part, ferry::host_view<int>>);

#define WAITING_OWNERS ferry::pinned_span<int>, ferry::managed_span<int>

TEST_CASE_TEMPLATE("a read between on() and the launch does not end the declaration", Owner,
                   WAITING_OWNERS) {
    const ferry::stream s = free_stream();
    Owner p(4, 1);
    const auto view = p.on(s);
    const int amount = p[0];
    CHECK(std::async([&] { return std::as_const(p)[0]; }).get() == 1);
    hold held(s);
    launch_add(view, amount, s);
    held.release_soon();
    CHECK(p[1] == 2);
}

TEST_CASE_TEMPLATE("a view may be kept across launches", Owner, WAITING_OWNERS,
                   ferry::device_span<int>) {
    const ferry::stream s = free_stream();
    Owner m(4);
    const auto view = m.on(s);
    for (int i = 1; i <= 3; ++i) {
        hold held(s);
        launch_add(view, 1, s);
        held.release_soon();
        if constexpr (Owner::memory_space == ferry::space::device) {
            CHECK(m.read(0) == i);
        } else {
            CHECK(m[0] == i);
        }
    }
}

TEST_CASE("a declaration follows its owner through a resize") {
    const ferry::stream s = free_stream();
    ferry::pinned_span<int> p(4, s);
    p.on(s);
    p.resize(10'000);
    CHECK(p[0] == 0);
    hold held(s);
    launch_add(p.unsynchronized(), 1, s);
    held.release_soon();
    CHECK(p[9999] == 1);
}

TEST_CASE("done_on keeps the work so far, and leaves out what comes later") {
    const ferry::stream s = free_stream();
    ferry::pinned_span<int> p(4);
    hold before(s);
    launch_add(p.on(s), 1, s);
    CHECK_REFUSED(misuse, "on the owner", p.first(2).done_on(s));
    p.done_on(s);
    const hold after(s);
    before.release_soon();
    CHECK(p[0] == 1);
    CHECK_FALSE(s.done());
}

TEST_CASE("a declaration on other code's memory stands until done_on, range by range" *
          doctest::skip(!on_cpu())) {
    if (!in_own_process()) return;
    static int table[8];
    const auto all = ferry::as_symbol(table); // which has no owner
    const ferry::stream s = free_stream();
    const auto front = all.first(4).on(s);
    const auto back = all.last(4).on(s);
    back.done_on(s);
    for (int i = 1; i <= 2; ++i) {
        hold held(s);
        launch_add(front, 1, s);
        CHECK(back.read(0) == 0);
        CHECK_FALSE(s.done());
        held.release_soon();
        CHECK(front.read(3) == i);
    }
}

TEST_CASE("a declaration ends with its stream, and then an access asks the driver nothing") {
    if (!in_own_process()) return;
    faults::install();
    ferry::pinned_span<int> p(4);
    {
        const ferry::stream s = free_stream();
        launch_add(p.on(s), 1, s);
    }
    CHECK(p[0] == 1);
    const std::size_t before = faults::calls();
    CHECK(p[1] + p[2] == 2);
    CHECK(faults::calls() == before);
}

TEST_CASE_TEMPLATE("a part waits as its owner does", Owner, WAITING_OWNERS) {
    using view = typename Owner::const_view_type;
    const ferry::stream s = free_stream();
    const ferry::device_span<int> d(8, 7);
    const std::vector<std::function<int(Owner&)>> reads{
        [](Owner& h) { return h.first(4)[0]; },
        [](Owner& h) { return *std::as_const(h).last(7).first(2).begin(); },
        [](Owner& h) { return *h.subspan(1).data(); },
        [](Owner& h) { return std::span<const int>(h.subspan(1, 2))[0]; },
        [](Owner& h) { return view(h.first(4))[0]; },
        [](Owner& h) { return ferry::as_grid(h, {2, 4}).transposed().slice(1, ferry::all)(0); },
        [](Owner& h) { return static_cast<int>(ferry::view_as<unsigned>(ferry::as_bytes(h))[0]); }};
    for (const auto& read : reads) {
        Owner h(8, s);
        hold held(s);
        ferry::copy(h.first(4), d.first(4), s);
        held.release_soon();
        CHECK(read(h) == 7);
    }
}

TEST_CASE("a part may be kept across copies, and across a move of its owner") {
    const ferry::stream s = free_stream();
    ferry::pinned_grid<int, 2> g({2, 2}, s);
    const auto row = g.slice(1, ferry::all);
    const auto moved = std::move(g);
    for (int i = 1; i <= 2; ++i) {
        hold held(s);
        ferry::fill(row, i, s);
        held.release_soon();
        CHECK((i == 1 ? row[1] : std::span<const int>(row.flat()).back()) == i);
    }
    CHECK(moved.flat().size() == 4);
    CHECK_REFUSED(misuse, "has gaps", moved.slice(ferry::all, 0).flat());
}

TEST_CASE("taking a part and giving it to copy, on or a kernel does not wait") {
    const ferry::stream s = free_stream();
    ferry::pinned_span<int> h(8, 1);
    ferry::device_span<int> d(4);
    hold held(s);
    ferry::fill(h, 2, s);
    const auto part = h.first(4);
    ferry::copy(d, part, s);
    launch_add(part, 1, s);
    launch_add(part.on(s), 1, s);
    add_tracked(part, 1, s);
    CHECK(part.unsynchronized()[0] == 1);
    CHECK_FALSE(s.done());
    held.release();
    CHECK(part[0] == 5);
}

TEST_CASE("a view can wait, and read an element") {
    const ferry::stream s = free_stream();
    ferry::pinned_span<int> p(4);
    const ferry::pinned_view<int> view = p.view();
    hold held(s);
    ferry::fill(view, 3, s);
    held.release_soon();
    SUBCASE("wait") {
        view.wait();
        CHECK(view[0] == 3);
    }
    SUBCASE("read") { CHECK(ferry::device_view<const int>(view.read_on(s)).read(3) == 3); }
    CHECK_REFUSED(out_of_range, "index 4", view.read(4));
}

TEST_CASE("with two devices, a copy with no stream follows both default streams" *
          doctest::skip(!on_cpu())) {
    ferry::device_span<int> d0(4, 1, ferry::device_allocator<int>(0));
    ferry::device_span<int> d1(4, ferry::device_allocator<int>(1));
    behind_default_stream(d0.view(), [&] { ferry::copy(d1, d0); });
    CHECK(all_equal(contents(d1), 2));
}
