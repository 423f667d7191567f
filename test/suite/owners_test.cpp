#include <gsl/span>

#include <limits>
#include <memory_resource>

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("owners");

namespace {

struct seven {
    int value = 7;
};

struct alignas(4096) page {
    int value;
};

/// As Eigen's fixed types are.
struct handmade {
    explicit handmade(int v) : value(v) {}
    handmade(const handmade& other) : value(other.value) {} // NOLINT(modernize-use-equals-default)
    int value;
};

} // namespace

template <> inline constexpr bool ferry::enable_bitwise_copy<handmade> = true;

static_assert(std::ranges::contiguous_range<ferry::pinned_span<int>>);
static_assert(!std::ranges::range<ferry::device_span<int>>);
static_assert(!std::is_copy_constructible_v<ferry::device_span<int>>);
static_assert(std::is_nothrow_move_constructible_v<ferry::device_span<int>>);
static_assert(std::is_nothrow_move_assignable_v<ferry::device_span<int>>);
static_assert(std::is_trivially_copyable_v<ferry::device_view<int>>);
static_assert(!std::is_constructible_v<gsl::span<int>, ferry::device_span<int>&>);
static_assert(!std::is_constructible_v<gsl::span<int>, ferry::device_view<int>&>);
static_assert(!std::is_constructible_v<gsl::span<const int>, const ferry::device_span<int>&>);
static_assert(!std::is_constructible_v<gsl::span<const int>, ferry::device_view<const int>>);
static_assert(!std::is_constructible_v<gsl::span<int>, ferry::host_grid<int, 2>&>);
static_assert(!std::is_constructible_v<gsl::span<int>, ferry::host_grid_view<int, 2>&>);
static_assert(std::is_convertible_v<ferry::host_span<int>&, ferry::host_view<const int>>);
static_assert(!std::is_convertible_v<ferry::pinned_span<int>&, ferry::host_view<int>>);
static_assert(!std::is_convertible_v<ferry::device_span<int>&, ferry::device_view<int>>);
static_assert(std::is_convertible_v<ferry::pinned_view<int>, ferry::device_view<const int>>);
static_assert(!std::is_convertible_v<ferry::host_view<int>, ferry::device_view<int>>);
static_assert(!std::is_convertible_v<ferry::device_view<const int>, ferry::device_view<int>>);
static_assert(!std::is_constructible_v<ferry::device_span<bool>, int, ferry::native_stream>);

TEST_CASE_TEMPLATE("an owner starts zeroed, or with its value", Owner, ALL_OWNERS) {
    const ferry::stream s;
    for (const std::size_t n : {std::size_t{1}, std::size_t{1000}, 2 * MiB + 1}) {
        CHECK(all_equal(contents(Owner(n, -3)), -3));
        CHECK(all_equal(contents(Owner(n)), 0));
        CHECK(all_equal(contents(Owner(n, 5, s)), 5));
        CHECK(all_equal(contents(Owner(n, s)), 0));
        const Owner raw(n, ferry::no_init, s);
        CHECK(raw.size() == n);
        CHECK(raw.size_bytes() == n * sizeof(int));
    }
}

TEST_CASE_TEMPLATE("moving leaves the source empty, and the memory is freed once", Owner,
                   ALL_OWNERS) {
    const std::size_t before = in_use(Owner::memory_space);
    Owner a(10, 1);
    Owner b(std::move(a));
    CHECK(a.empty()); // NOLINT(bugprone-use-after-move)
    CHECK(a.data() == nullptr);
    CHECK(in_use(Owner::memory_space) == before + 40);
    a = Owner(5, 2);
    swap(a, b);
    CHECK(all_equal(contents(a), 1));
    a = std::move(b);
    CHECK(contents(a) == std::vector(5, 2));
    a.reset();
    CHECK(a.capacity() == 0);
    CHECK(in_use(Owner::memory_space) == before);
}

TEST_CASE_TEMPLATE("resizing keeps the elements and the label", Owner, ALL_OWNERS) {
    const ferry::stream s;
    const auto exercise = [](Owner x, const auto&... on) {
        x.label("positions");
        x.resize(2, 1, on...);
        x.resize(4, on...);
        x.resize(5, 9, on...);
        CHECK(contents(x) == std::vector{1, 1, 0, 0, 9});
        x.reserve(100, on...);
        CHECK(x.capacity() >= 100);
        x.resize(1, on...);
        x.resize(3, on...);
        CHECK(contents(x) == std::vector{1, 0, 0});
        x.shrink_to_fit(on...);
        CHECK(x.capacity() == 3);
        CHECK(contents(x.clone(on...)) == std::vector{1, 0, 0});
        x.resize_discard(50, on...);
        CHECK(x.size() == 50);
        x.resize(0, on...);
        x.shrink_to_fit(on...);
        CHECK(x.capacity() == 0);
        CHECK(x.label() == "positions");
    };
    exercise(Owner());
    exercise(Owner(), s);
    exercise(Owner(1, 1), s);
    exercise(Owner(1, 1, s));
    exercise(Owner(0, s), free_stream());
}

TEST_CASE("growing one element at a time reallocates a logarithmic number of times") {
    ferry::host_span<int> x(1, 42);
    int moves = 0;
    for (int n = 2; n <= 100'000; ++n) {
        const int* const before = x.data();
        x.resize(n, x[0]);
        moves += x.data() != before ? 1 : 0;
    }
    CHECK(moves < 40);
    CHECK(all_equal(x, 42));
}

TEST_CASE("element types keep their default value, alignment and opt-in") {
    const ferry::stream s;
    CHECK(ferry::device_span<seven>(3).read(2).value == 7);
    CHECK(ferry::host_span<seven>(2 * MiB)[2 * MiB - 1].value == 7);
    const auto aligned = [](const auto& x) {
        return reinterpret_cast<std::uintptr_t>(x.data()) % 4096 == 0;
    };
    const ferry::device_span<char> nudge(1, s);
    CHECK(aligned(ferry::host_span<page>(2)));
    CHECK(aligned(ferry::pinned_span<page>(2, s)));
    CHECK(aligned(ferry::device_span<page>(2, s)));
    CHECK(aligned(ferry::device_span<page>(2)));
    CHECK(ferry::device_span<handmade>(4, handmade(6)).read(3).value == 6);
    CHECK(ferry::device_span<bool>(4, s).read(3) == false);
}

TEST_CASE("an element larger than the stack works") {
    struct huge {
        std::array<int, 4 * MiB> values;
    };
    ferry::device_span<huge> d(1);
    d.resize(2);
    ferry::mirror<huge> both(1);
    both.resize(2);
    const ferry::host_grid<huge, 1> grid({1});
    // NOLINTNEXTLINE(modernize-make-unique): which would put it on the stack first
    const std::unique_ptr<huge> read(new huge(d.read(1)));
    CHECK(all_equal(read->values, 0));
    CHECK(all_equal(both.host()[1].values, 0));
    CHECK(all_equal(grid(0).values, 0));
}

TEST_CASE("a host owner is a range, a std::span and a gsl::span") {
    ferry::pinned_span<int> x(4);
    std::iota(x.begin(), x.end(), 1);
    CHECK(std::span<int>(x)[3] == 4);
    CHECK(gsl::span<const int>(x)[0] == 1);
    CHECK(contents(x.subspan(1, 2)) == std::vector{2, 3});
    CHECK(contents(x.last(1)) == std::vector{4});
    CHECK(contents(x.view().subspan(2).first(1)) == std::vector{3});
    CHECK(x.subspan(4).empty());
}

TEST_CASE("an index or a part out of range throws, and says which") {
    ferry::host_span<int> x(4);
    x.label("mass");
    const ferry::device_span<int> d(4);
    CHECK_REFUSED(out_of_range, "index 4 is outside \"mass\", [0, 4)", x[4]);
    CHECK_REFUSED(out_of_range, "index -1", x[-1]);
    CHECK_REFUSED(out_of_range, "owners_test.cpp:" + std::to_string(__LINE__), x[short{9}]);
    CHECK_REFUSED(out_of_range, "index 4", d.read(4));
    CHECK_REFUSED(out_of_range, "5 elements", d.first(5));
    CHECK_REFUSED(out_of_range, "5 elements", d.last(5));
    CHECK_REFUSED(out_of_range, "offset 5", d.subspan(5));
    CHECK_REFUSED(out_of_range, "offset 2", d.subspan(2, std::numeric_limits<std::size_t>::max()));
    CHECK_REFUSED(out_of_range, "-1 elements", d.first(-1));
}

TEST_CASE("an impossible size is refused at once, and changes nothing") {
    constexpr std::size_t most = std::numeric_limits<std::size_t>::max();
    CHECK_REFUSED(too_large, "address space", ferry::device_span<double>(most / 8 + 2));
    CHECK_REFUSED(too_large, "address space", ferry::host_span<char>(most));
    CHECK_REFUSED(out_of_range, "-1", ferry::pinned_span<int>(-1));
    CHECK_REFUSED(too_large, "address space",
                  ferry::device_grid<char, 2>({1ULL << 32, 1ULL << 32}));
    CHECK_REFUSED(out_of_range, "-2", ferry::device_grid<char, 2>({3, -2}));
    CHECK_REFUSED(out_of_range, "no device 99",
                  ferry::device_span<int>(1, ferry::device_allocator<int>{99}));

    auto x = ferry::to_device({1, 2, 3});
    CHECK_REFUSED(too_large, "resize", x.resize(most));
    CHECK_THROWS_AS(x.resize(1ULL << 48), ferry::out_of_memory);
    CHECK_THROWS_AS(ferry::host_span<int>(1ULL << 48), std::bad_alloc);
    CHECK(contents(x) == counting(3));
}

TEST_CASE("an owner crosses from a file that includes ferry to one that imports it") {
    CHECK(contents(make_in_included_file(3, 8)) == std::vector{8, 8, 8});
}

TEST_CASE("the host allocators serve standard containers") {
    const std::size_t before = in_use(ferry::space::pinned);
    {
        std::vector<int, ferry::pinned_allocator<int>> pinned(100, 2);
        pinned.resize(1000, 2);
        const std::vector<int, ferry::managed_allocator<int>> managed(1000, 3);
        const std::vector<int, ferry::host_allocator<int>> plain(1000, 4);
        CHECK(ferry::is_pinned(pinned));
        CHECK_FALSE(ferry::is_pinned(plain));
        CHECK(all_equal(contents(ferry::to_device(pinned)), 2));
        CHECK(all_equal(contents(ferry::to_device(managed)), 3));
        CHECK(all_equal(contents(ferry::to_device(ferry::as_managed(managed))), 3));
    }
    CHECK(in_use(ferry::space::pinned) == before);
}

TEST_CASE("standard allocators serve owners") {
    ferry::host_span<int, std::allocator<int>> x(3, 5);
    x.resize(4);
    CHECK(contents(x) == std::vector{5, 5, 5, 0});

    std::array<int, 64> arena{};
    std::pmr::monotonic_buffer_resource resource(arena.data(), sizeof arena);
    ferry::host_span<int, std::pmr::polymorphic_allocator<int>> y;
    y = {4, 6, &resource};
    CHECK(y.get_allocator().resource() == &resource);
    CHECK(arena[3] == 6);
}

TEST_CASE("report lists the live spans, largest first, with labels as plain text") {
    ferry::device_span<char> large(3 * MiB);
    ferry::host_span<char> small(10);
    large.label("field");
    small.label("%s\n\"x\"");
    const std::string lines = ferry::report();
    CHECK_SAYS(lines, "3.0 MiB  \"field\" (device), made at owners_test.cpp:");
    CHECK_SAYS(lines, R"(10 B  "%s\x0a\"x\"" (host))");
    CHECK(lines.find("field") < lines.find("%s"));
    large.reset();
    CHECK(ferry::report().find("field") == std::string::npos);
}

TEST_CASE("a span on device 1 is copied, grown and destroyed from a thread on device 0" *
          doctest::skip(!has_two_devices())) {
    const ferry::stream first = free_stream(0);
    const ferry::stream second = free_stream(1);
    for (const bool pooled : {false, true}) {
        auto x = pooled ? ferry::device_span<int>(4, second)
                        : ferry::device_span<int>(4, ferry::device_allocator<int>{1});
        x.label("far");
        std::thread([&] {
            ferry::copy(x, counting(4));
            x.resize(6, 9, first);
            ferry::fill(x.first(1), 0, first);
            auto near = ferry::to_device(x, first);
            CHECK(contents(near) == std::vector{0, 2, 3, 4, 9, 9});
            std::vector<int> plain(6);
            CHECK_REFUSED(wrong_space, "device 1", ferry::copy(plain, std::span(x.data(), 6)));
            const auto twin = x.clone();
            CHECK_REFUSED(wrong_space, "device 1", ferry::copy(plain, std::span(twin.data(), 6)));
            x.reset();
            CHECK(ferry::stream().device() == 0);
        }).join();
    }
    CHECK_REFUSED(misuse, "allocator is for device 1",
                  ferry::device_span<int>(1, first, ferry::device_allocator<int>{1}));
}
