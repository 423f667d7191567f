#include <gsl/span>

#include <bit>

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("copy");

using ferry::copy_kind;
using ferry::copy_kind_v;
using plain = std::vector<int>;

static_assert(copy_kind_v<plain, ferry::pinned_span<int>> == copy_kind::host_to_host);
static_assert(copy_kind_v<ferry::device_span<int>&, const plain&> == copy_kind::host_to_device);
static_assert(copy_kind_v<ferry::host_grid<int, 2>, ferry::device_grid<int, 2>> ==
              copy_kind::device_to_host);
static_assert(copy_kind_v<ferry::device_view<int>, ferry::device_span<int>> ==
              copy_kind::device_to_device);
static_assert(copy_kind_v<ferry::managed_span<int>, plain> == copy_kind::automatic);
static_assert(copy_kind_v<ferry::device_span<int>, ferry::managed_view<int>> ==
              copy_kind::automatic);
static_assert(ferry::copyable<ferry::device_span<int>, const plain>);
static_assert(!ferry::copyable<ferry::device_span<float>, plain>);
static_assert(!ferry::copyable<const ferry::device_span<int>, plain>);
static_assert(ferry::host_memory<std::vector<int, ferry::pinned_allocator<int>>>);
static_assert(!ferry::memory<std::vector<bool>>);

TEST_CASE_TEMPLATE("every pair of spaces copies at every size", Dst, ALL_OWNERS) {
    const ferry::stream s;
    const auto from = [&]<class Src>(Src /*empty*/) {
        for (const std::size_t n : {1UL, 777UL, 30'001UL, 100'003UL, 1'300'021UL}) {
            const plain values = counting(n, static_cast<int>(n));
            Src src(n, ferry::no_init);
            Dst blocking(n + 2, -1);
            Dst queued(n, ferry::no_init, s);
            ferry::copy(src, values);
            ferry::copy(blocking.subspan(1, n), src);
            ferry::copy(queued, src, s);
            CHECK(contents(blocking.subspan(1, n)) == values);
            CHECK(blocking.read(0) + blocking.read(n + 1) == -2);
            CHECK(contents(queued) == values);
        }
    };
    from(ferry::host_span<int>());
    from(ferry::pinned_span<int>());
    from(ferry::device_span<int>());
    if (has_managed()) from(ferry::managed_span<int>());
}

TEST_CASE("any sized contiguous range is plain host memory") {
    const int array[] = {1, 2, 3}; // NOLINT(modernize-avoid-c-arrays)
    auto d = ferry::to_device(array);
    std::array<int, 3> a{};
    plain v(6);
    ferry::copy(a, d);
    ferry::copy(std::span(v).first(3), d);
    const auto or_standard =
        [](auto part) { // GSL 4.0's iterators do not say that they are contiguous
            if constexpr (ferry::memory<decltype(part)>)
                return part;
            else
                return std::span(part.data(), part.size());
        };
    ferry::copy(or_standard(gsl::span<int>(v).last(3)), a);
    CHECK(v == plain{1, 2, 3, 1, 2, 3});
    CHECK(std::ranges::equal(ferry::to_host(ferry::to_device(std::string("text"))),
                             std::string("text")));

    using namespace ferry; // the call must not turn into std::copy
    const stream s;
    copy(d, std::span(v).subspan(1, 3), s);
    CHECK(d.read(2, s) == 1);
}

TEST_CASE("a view of pinned or managed memory works as a device view") {
    ferry::pinned_span<int> pinned(3);
    ferry::managed_span<int> managed(3);
    const ferry::device_view<int> a = pinned.view();
    const ferry::device_view<int> b = managed.view();
    auto d = ferry::to_device({1, 2, 3});
    ferry::copy(a, d);
    ferry::copy(b, a);
    CHECK(contents(b) == counting(3));
    ferry::copy(a, plain{4, 5, 6});
    CHECK(pinned[2] == 6);
}

TEST_CASE("the kind that the types chose reaches the driver") {
    if (!in_own_process()) return;
    faults::install();
    ferry::pinned_span<int> p(4);
    ferry::device_span<int> d(4);
    ferry::managed_span<int> m(4);
    const auto kind_of = [](auto&& dst, auto&& src) {
        ferry::copy(dst, src);
        return static_cast<copy_kind>(faults::last_copy_kind());
    };
    CHECK(kind_of(d, p) == copy_kind::host_to_device);
    CHECK(kind_of(p, d) == copy_kind::device_to_host);
    CHECK(kind_of(d, ferry::device_view<int>(p.view())) == copy_kind::device_to_device);
    CHECK(kind_of(m, d) == copy_kind::automatic);
}

TEST_CASE("sizes that differ throw before a byte moves") {
    ferry::device_span<int> d(3000, 1);
    d.label("positions");
    const plain v(2997);
    const int line = __LINE__ + 1;
    const std::string message = refusal(ferry::errc::size_mismatch, [&] { ferry::copy(d, v); });
    CHECK(message == "copy_test.cpp:" + std::to_string(line) +
                         ": copy: sizes differ: \"positions\" (device) holds 3000 elements, the "
                         "source (host) 2997. To copy a part, use first(n).");
    CHECK(all_equal(contents(d), 1));
}

TEST_CASE_TEMPLATE("real overlap throws; halves, empties and self-copies do not", Owner,
                   ALL_OWNERS) {
    Owner x(8);
    ferry::copy(x, counting(8));
    CHECK_REFUSED(overlap, "overlaps", ferry::copy(x.last(7), x.first(7)));
    ferry::copy(x, x);
    ferry::copy(x.first(0), x.last(0));
    Owner none;
    ferry::copy(none, plain());
    ferry::copy(x.first(4), x.last(4));
    CHECK(contents(x) == plain{5, 6, 7, 8, 5, 6, 7, 8});
}

TEST_CASE("device memory behind a plain range is refused") {
    ferry::device_span<int> d(4);
    const std::span<int> disguised(d.data(), d.size());
    plain v(4);
    CHECK_REFUSED(wrong_space, "as_device", ferry::copy(v, disguised));
    CHECK_REFUSED(wrong_space, "as_device", ferry::fill(disguised, 1));
    ferry::fill(ferry::as_device(disguised), 2);
    CHECK(all_equal(contents(d), 2));
}

TEST_CASE("a claim about foreign memory is checked") {
    plain v(4);
    ferry::device_span<int> d(4);
    CHECK_REFUSED(wrong_space, "pageable", ferry::as_device(v));
    CHECK_REFUSED(wrong_space, "pin()", ferry::as_pinned(v.data(), 4));
    CHECK_REFUSED(wrong_space, "as_device", ferry::as_managed(d.data(), 4));
    CHECK_REFUSED(out_of_range, "4 bytes past the end", ferry::as_device(d.data(), 5));
    CHECK_REFUSED(out_of_range, "negative", ferry::as_device(d.data(), -1));
    CHECK_REFUSED(out_of_range, "null", ferry::as_device(static_cast<int*>(nullptr), 1));
    CHECK_REFUSED(wrong_space, "pageable", ferry::copy(d, ferry::device_view<int>(v.data(), 4)));
}

TEST_CASE("pin locks existing memory for as long as its guard lives" *
          doctest::skip(!has_extensions())) {
    plain v = counting(300'000);
    ferry::device_span<int> d(v.size());
    const ferry::stream s;
    {
        const auto guard = ferry::pin(v);
        CHECK(ferry::is_pinned(v));
        CHECK_REFUSED(misuse, "already pinned", ferry::pin(v));
        hold held(s);
        ferry::copy(d, guard.view(), s);
        held.release_soon();
    }
    std::ranges::fill(v, 0);
    CHECK_FALSE(ferry::is_pinned(v));
    CHECK(contents(d) == counting(v.size()));
}

TEST_CASE("a range of which only a part is pinned copies whole" *
          doctest::skip(!has_extensions())) {
    for (const std::size_t n : {4000UL, 1'000'000UL}) {
        plain v = counting(n);
        ferry::device_span<int> d(n);
        for (const auto part : {std::span(v).first(n / 2), std::span(v).last(n / 2)}) {
            const auto guard = ferry::pin(part);
            CHECK_FALSE(ferry::is_pinned(v));
            ferry::copy(d, v);
            std::ranges::fill(v, 0);
            ferry::copy(v, d);
            CHECK(v == counting(n));
        }
    }
}

TEST_CASE("as_bytes keeps the space") {
    auto d = ferry::to_device({1.0F, 2.0F});
    ferry::device_span<std::uint32_t> bits(2);
    static_assert(ferry::device_memory<decltype(ferry::as_bytes(d))>);
    ferry::copy(ferry::as_writable_bytes(bits), ferry::as_bytes(d));
    CHECK(bits.read(1) == std::bit_cast<std::uint32_t>(2.0F));
}

namespace {

template <class T> void check_fill(const T& value) {
    const auto check_in = [&]<class Owner>(Owner x, const auto&... on) {
        for (const std::size_t offset : {0, 1, 3}) {
            ferry::fill(ferry::as_writable_bytes(x), std::byte{0x5a}, on...);
            ferry::fill(x.subspan(offset, x.size() - 4), value, on...);
            const auto got = ferry::to_host(ferry::as_bytes(x));
            std::vector<std::byte> expected(got.size(), std::byte{0x5a});
            for (std::size_t i = 0; i < x.size() - 4; ++i) {
                std::memcpy(&expected[(offset + i) * sizeof(T)], &value, sizeof(T));
            }
            CHECK(std::ranges::equal(got, expected));
        }
    };
    const ferry::stream s;
    for (const std::size_t n : {std::size_t{5}, 1'500'000 / sizeof(T)}) {
        check_in(ferry::host_span<T>(n));
        check_in(ferry::pinned_span<T>(n), s);
        check_in(ferry::device_span<T>(n));
        if (has_managed()) check_in(ferry::managed_span<T>(n), s);
    }
}

template <std::size_t N> std::array<unsigned char, N> distinct_bytes() {
    std::array<unsigned char, N> bytes{};
    for (std::size_t i = 0; i < N; ++i) bytes[i] = static_cast<unsigned char>(i % 251 + 1);
    return bytes;
}

} // namespace

TEST_CASE("fill writes the exact bits of any element") {
    check_fill(-1.5F);
    check_fill(std::int64_t{1});
    check_fill(std::int16_t{0x102});
    check_fill(distinct_bytes<3>());
    check_fill(distinct_bytes<4>());
    check_fill(distinct_bytes<12>());
    check_fill(distinct_bytes<1001>());
}

TEST_CASE("pin of a constant table says why it cannot, and that copy needs none" *
          doctest::skip(!has_extensions())) {
    static constexpr std::array<int, 2000> table{1, 2};
    CHECK_REFUSED(misuse, "is read-only", ferry::pin(table));
    CHECK(ferry::to_device(table).read(1) == 2);
}

TEST_CASE("prefetch and advise leave the elements as they are" * doctest::skip(!has_extensions())) {
    const ferry::stream s;
    ferry::managed_span<int> m(100'000, 3);
    using enum ferry::advice;
    for (const auto hint :
         {read_mostly, prefer_host, prefer_device, accessed_by_host, accessed_by_device, none}) {
        ferry::advise(m, hint);
    }
    ferry::prefetch(m, ferry::space::device, s);
    launch_add(m.on(s), 1, s);
    ferry::prefetch(m.first(50'000), ferry::space::host, s);
    CHECK(all_equal(m, 4));
    CHECK_REFUSED(wrong_space, "space::host", ferry::prefetch(m, ferry::space::pinned));
}

TEST_CASE("more than 2^32 bytes and 2^31 elements are right to the tail" *
          doctest::skip(under_sanitizer())) {
    constexpr std::size_t n = 2 * GiB + 5;
    ferry::device_span<std::uint16_t> d(n, std::uint16_t{0x0102});
    ferry::fill(d.last(1), 7);
    auto h = ferry::to_host(d);
    CHECK(h[n - 2] == 0x0102);
    CHECK(h[n - 1] == 7);
    ferry::fill(h, 0x0304);
    h[n - 1] = 8;
    ferry::copy(d, h);
    h.reset();
    const auto twin = d.clone();
    CHECK(twin.read(n - 2) == 0x0304);
    CHECK(twin.read(n - 1) == 8);

    // The same through the strided kernel: the last column of rows that are 2^31 bytes apart.
    ferry::device_span<std::uint16_t> column(3);
    ferry::copy(column, ferry::as_grid(twin.subspan(4), {3}, {GiB}));
    CHECK(column.read(2) == 8);
}

TEST_CASE("many threads stage large copies at once, within 128 MiB of pinned memory") {
    if (!in_own_process()) return;
    const ferry::stream stalled = free_stream();
    const ferry::stream shared = free_stream();
    const plain values = counting(3 * MiB);
    ferry::device_span<int> late(values.size(), stalled);
    std::vector<ferry::device_span<int>> targets;
    for (int i = 0; i < 40; ++i) targets.emplace_back(values.size(), shared);

    // One caller waits for its stream throughout, and must keep nothing from the others.
    hold held(stalled);
    std::thread waiting([&] { ferry::copy(late, values, stalled); });
    std::atomic<int> right = 0;
    std::vector<std::thread> threads;
    for (auto& d : targets) {
        threads.emplace_back([&] {
            plain back(values.size());
            ferry::copy(d, values, shared);
            ferry::copy(back, d, shared);
            right += back == values ? 1 : 0;
        });
    }
    for (std::thread& t : threads) t.join();
    CHECK_FALSE(stalled.done());
    held.release();
    waiting.join();
    CHECK(right == 40);
    CHECK(contents(late) == values);
    CHECK(ferry::stats(ferry::space::pinned).peak_reserved <= 128 * MiB);
}
