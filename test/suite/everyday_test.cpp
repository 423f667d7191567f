// to_vector, device_id, view_as, as_symbol, and errors that must not mislead.

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("everyday");

TEST_CASE("to_vector takes any memory") {
    const ferry::stream s;
    const auto d = ferry::to_device(counting(6), s);
    CHECK(ferry::to_vector(d, s) == counting(6));
    CHECK(ferry::to_vector(ferry::as_grid(d, {2, 3}).transposed()) ==
          std::vector{1, 4, 2, 5, 3, 6});
    CHECK(ferry::to_vector(ferry::to_device({true, false})) == std::vector{true, false});
    CHECK(ferry::to_vector(d.first(0)).empty());
}

TEST_CASE("an owner knows its device") {
    const int last = ferry::device_count() - 1;
    const ferry::stream s = free_stream(last);
    CHECK(ferry::device_span<int>(1).device_id() == 0);
    CHECK(ferry::device_span<int>(0, s).device_id() == last);
    CHECK(ferry::device_grid<int, 2>({1, 1}, s).device_id() == last);
    CHECK(ferry::mirror<int>(1, s).device_id() == last);
    CHECK(ferry::device_span<int>(0, ferry::device_allocator<int>(last)).device_id() == last);
    CHECK(ferry::device_span<int>().device_id() == ferry::current_device);
}

TEST_CASE("view_as checks size and alignment, and keeps const") {
    ferry::device_span<std::byte> bytes(16);
    ferry::fill(ferry::view_as<int>(bytes.last(8)), 5);
    CHECK(contents(ferry::view_as<int>(bytes)) == std::vector{0, 0, 5, 5});
    static_assert(std::same_as<decltype(ferry::view_as<int>(std::as_const(bytes))),
                               ferry::device_view<const int>>);
    CHECK_REFUSED(size_mismatch, "6 bytes", ferry::view_as<int>(bytes.first(6)));
    CHECK_REFUSED(misuse, "begins 2 past", ferry::view_as<int>(bytes.subspan(2, 4)));
    CHECK(ferry::view_as<int>(bytes.subspan(2, 0)).empty());
}

TEST_CASE("a claim on an array gives a writable view") {
    float values[4] = {};
    static_assert(std::same_as<decltype(ferry::as_device(values, 4)), ferry::device_view<float>>);
    CHECK_REFUSED(wrong_space, "pageable", ferry::as_device(values, 4));
}

TEST_CASE("an ordinary static array is copied as ever") {
    static int values[3] = {1, 2, 3};
    const auto d = ferry::to_device(values);
    ferry::fill(values, 0);
    ferry::copy(values, d);
    CHECK(values[2] == 3);
}

TEST_CASE("on the cpu back end a device variable is the host's own" * doctest::skip(!on_cpu())) {
    if (!in_own_process()) return; // it counts against the device for good
    static int table[2][2];
    ferry::copy(ferry::as_symbol(table), counting(4));
    ferry::pinned_span<int> out(1);
    ferry::for_each_index({}, 1, [](std::size_t, auto view) { view[0] = table[1][1]; }, out);
    CHECK(out[0] == 4);
    int local = 0;
    CHECK_REFUSED(wrong_space, "__constant__", ferry::as_symbol(local));
}

TEST_CASE("a span made by the standard library names no line of it") {
    std::vector<ferry::device_span<int>> spans;
    spans.emplace_back(4).label("emplaced");
    CHECK_SAYS(ferry::report(), "\"emplaced\" (device), made through the standard library");
    CHECK(
        refusal(ferry::errc::out_of_range, [&] { spans.emplace_back(-1); }).starts_with("ferry: "));
}
