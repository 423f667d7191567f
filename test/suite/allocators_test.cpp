// Growth in place, and users' own allocators.

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("allocators");

namespace {

template <class T> using growable = ferry::device_span<T, ferry::growable_allocator<T>>;

/// Hands out the same device memory every time, so that an early `deallocate` shows.
struct one_slot {
    using value_type = int;
    static constexpr ferry::space memory_space = ferry::space::device;

    int* allocate(std::size_t /*n*/) const { return *log += "a", slot; }
    void deallocate(int* /*p*/, std::size_t /*n*/) const { *log += "d"; }

    int* slot;
    std::string* log;
};

struct ordered_slot : one_slot {
    bool synchronizes = false;

    using one_slot::allocate;
    using one_slot::deallocate;
    int* allocate(std::size_t /*n*/, const ferry::stream& /*s*/) const { return *log += "A", slot; }
    void deallocate(int* /*p*/, std::size_t /*n*/, const ferry::stream& s) const {
        if (synchronizes) s.synchronize();
        *log += "D";
    }
    bool try_shrink(int* /*p*/, std::size_t /*n*/, std::size_t /*new_n*/) const { return true; }
    bool try_expand(int* /*p*/, std::size_t /*n*/, std::size_t new_n) const { return new_n <= 100; }
};

} // namespace

static_assert(ferry::allocator_for<std::allocator<int>, int>);
static_assert(!ferry::allocator_for<std::allocator<int>, float>);

TEST_CASE("a growable span keeps its address and copies nothing" *
          doctest::skip(!has_extensions())) {
    if (!in_own_process()) return;
    faults::install();
    const ferry::stream s;
    growable<int> x(1000, 1, s);
    const int* const address = x.data();
    x.resize(3 * MiB, 2, s);
    x.resize(20 * MiB, ferry::no_init);
    CHECK(x.data() == address);
    CHECK(faults::calls("copy") == 0);
    CHECK(in_use(ferry::space::device) == 80 * MiB);
    CHECK(ferry::stats(ferry::space::device).peak_reserved == 80 * MiB);
    CHECK(x.read(999) + x.read(1000) + x.read(3 * MiB - 1) == 5);

    x.resize(3 * MiB);
    x.shrink_to_fit();
    CHECK(x.data() == address);
    CHECK(reserved(ferry::space::device) == 12 * MiB);
    CHECK(all_equal(contents(x.subspan(1000)), 2));
    x.reset();
    ferry::trim();
    CHECK(faults::memory_outstanding() == 0);
}

TEST_CASE("a growable span that outgrows its range moves" * doctest::skip(!has_extensions())) {
    growable<int> x(10, 1, ferry::growable_allocator<int>(0, 2 * MiB));
    x.resize(MiB, 1);
    CHECK(all_equal(contents(x), 1));
}

TEST_CASE("nothing is unmapped under a queued fill" * doctest::skip(!has_extensions())) {
    const ferry::stream s = free_stream();
    ferry::pinned_span<int> out(1);
    for (const bool destroy : {false, true}) {
        growable<int> x(10);
        x.resize(4 * MiB);
        hold held(s);
        ferry::fill(x, 3, s);
        ferry::copy(out, x.last(1), s);
        held.release_soon();
        x.resize(10, s);
        destroy ? x.reset() : x.shrink_to_fit(s);
        CHECK(held.released());
        CHECK(out[0] == 3);
    }
}

TEST_CASE("a mapping that fails halfway through growth leaves the span as it was" *
          doctest::skip(!has_extensions())) {
    if (!in_own_process()) return;
    faults::install();
    growable<char> x(100, 'x');
    const std::size_t before = reserved(ferry::space::device);
    faults::fail_once(1, faults::kind::failure, "map");
    CHECK_REFUSED(backend, "map failed", x.resize(3 * GiB, ferry::no_init));
    CHECK(x.size() == 100);
    CHECK(x.read(99) == 'x');
    CHECK(reserved(ferry::space::device) == before);
    CHECK_THROWS_AS(x.resize(1ULL << 46), ferry::out_of_memory);
    x.resize(3 * GiB, ferry::no_init);
    CHECK(x.read(99) == 'x');
}

TEST_CASE("ferry waits for recorded uses before a streamless deallocate") {
    const ferry::stream s = free_stream();
    ferry::device_span<int> arena(100);
    ferry::pinned_span<int> out(10);
    std::string log;
    ferry::device_span<int, one_slot> x(10, 1, one_slot{arena.data(), &log});
    CHECK(contents(arena.view())[9] == 1);
    hold held(s);
    ferry::copy(out, x.first(10), s);
    held.release_soon();
    x = {};
    CHECK(held.released());
    CHECK(log == "ad");
}

TEST_CASE("a stream-ordered allocator frees in its stream's order, after other streams' uses") {
    const ferry::stream a = free_stream();
    const ferry::stream b = free_stream();
    ferry::device_span<int> arena(100);
    ferry::pinned_span<int> out(50);
    std::string log;
    const ordered_slot allocator{{arena.data(), &log}};
    ferry::device_span<int, ordered_slot> x(10, 1, a, allocator);
    x.resize(50, 1, a);
    hold held(b);
    ferry::copy(out, x, b);
    x.reset();
    const ferry::device_span<int, ordered_slot> next(50, 2, a, allocator);
    CHECK(log == "ADA");
    CHECK_FALSE(b.done());
    held.release_soon();
    CHECK(all_equal(out, 1));
}

TEST_CASE("an allocator that gives the wrong kind of memory is refused, and gets it back") {
    std::array<int, 4> plain{};
    std::string log;
    CHECK_REFUSED(wrong_space, "allocator",
                  ferry::device_span<int, one_slot>(4, one_slot{plain.data(), &log}));
    CHECK(log == "ad");
}

TEST_CASE("what a platform lacks is refused by name" * doctest::skip(has_extensions())) {
    std::vector<int> v(100);
    CHECK_REFUSED(backend, "virtual memory", growable<int>(100));
    CHECK_REFUSED(backend, "between processes", ferry::shareable_span<int>(100));
    if (ferry::backend_name() == "hip") return;
    ferry::managed_span<int> m(100);
    CHECK_REFUSED(backend, "locking existing pages", ferry::pin(v));
    CHECK_REFUSED(backend, "advice", ferry::advise(m, ferry::advice::read_mostly));
    CHECK_REFUSED(backend, "prefetching", ferry::prefetch(m, ferry::space::host));
}

TEST_CASE("synchronize also waits for an allocator that a host function dropped a span of") {
    const ferry::stream s = free_stream();
    ferry::device_span<int> arena(100);
    std::string log;
    ferry::device_span<int, ordered_slot> x(10, s, {{arena.data(), &log}, true});
    s.enqueue([x = std::move(x)]() mutable { x.reset(); });
    s.enqueue([] { std::this_thread::sleep_for(20ms); });
    s.synchronize();
    CHECK(log == "AD");
}

TEST_CASE("a growable span lives on its stream's device" * doctest::skip(!has_two_devices())) {
    const growable<int> x(4, free_stream(1));
    const auto twin = x.clone();
    CHECK_REFUSED(wrong_space, "device 1", ferry::to_host(std::span(x.data(), 4)));
    CHECK_REFUSED(wrong_space, "device 1", ferry::to_host(std::span(twin.data(), 4)));
}

TEST_CASE("nothing is unmapped under work that ferry never saw" *
          doctest::skip(!has_extensions())) {
    const ferry::stream s = free_stream();
    growable<int> x(10);
    hold held(s);
    launch_add(x.view(), 1, s);
    held.release_soon();
    x.reset();
    CHECK(held.released());
}

TEST_CASE("an allocator shrinks in place only after the span's uses") {
    const ferry::stream s = free_stream();
    ferry::device_span<int> arena(100);
    std::string log;
    ferry::device_span<int, ordered_slot> x(50, s, {{arena.data(), &log}});
    hold held(s);
    ferry::fill(x, 1, s);
    held.release_soon();
    x.resize(10, s);
    x.shrink_to_fit(s);
    CHECK(held.released());
    CHECK(log == "A");
}
