// Copies beside other work, on the device and on the host.

#include <ctime>

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("busy");

namespace {

using ferry::all;

/// Of all the process's threads.
std::chrono::duration<double> cpu_time_of(const std::function<void()>& work) {
    const std::clock_t before = std::clock();
    work();
    return 1.0s * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
}

/// A copy by each route that has a kernel.
struct copies_by_kernel {
    static constexpr std::size_t n = 100'000;
    std::vector<int> values = counting(n);
    ferry::device_span<int> flat = ferry::to_device(values);
    ferry::device_grid<int, 2> grid{{n, 4}};
    ferry::pinned_span<int> out{n};
    ferry::device_span<int> gathered{20};

    void run_and_check(const ferry::stream& s) {
        ferry::copy(grid.slice(all, 0), values, s);
        ferry::copy(grid.slice(all, 1), flat, s);
        ferry::batch some;
        for (std::size_t i = 0; i < 20; ++i)
            some.add(gathered.subspan(i, 1), flat.subspan(2 * i, 1));
        ferry::copy(some, s);
        for (const int column : {0, 1}) {
            ferry::fill(out, 0);
            ferry::copy(out, grid.slice(all, column), s);
            CHECK(std::ranges::equal(out, values));
        }
        ferry::copy(out.first(20), gathered, s);
        CHECK(out[19] == 39);
    }
};

} // namespace

TEST_CASE("copies and a zeroed span overlap a kernel that fills the GPU" *
          doctest::skip(!on_cuda())) {
    const ferry::stream s = free_stream();
    const ferry::stream other = free_stream();
    ferry::load_kernels();
    copies_by_kernel copies;
    ferry::pinned_span<int> stop(1);
    launch_short_blocks(stop.data(), other);
    copies.run_and_check(s);
    const ferry::device_span<int> zeroed(MiB);
    CHECK_FALSE(other.done());
    std::atomic_ref(stop[0]).store(1);
    other.synchronize();
    CHECK(all_equal(contents(zeroed), 0));
}

TEST_CASE("without copy_kernels every copy goes to the driver" * doctest::skip(!has_extensions())) {
    if (!in_own_process({"FERRY_COPY_KERNELS= Off"})) return;
    faults::install();
    const auto kernels = [] {
        return faults::calls("copy_strided") + faults::calls("copy_pieces");
    };
    const ferry::stream s;
    CHECK(ferry::current_options().copy_kernels == false);
    copies_by_kernel().run_and_check(s);
    CHECK(kernels() == 0);
    ferry::configure({.copy_kernels = true});
    copies_by_kernel().run_and_check(s);
    CHECK(kernels() >= 5);
}

TEST_CASE("without copy_kernels a strided copy within pinned memory still does not block") {
    if (!in_own_process({"FERRY_COPY_KERNELS=0"})) return;
    const ferry::stream s = free_stream();
    const ferry::pinned_grid<int, 2> src({100, 2}, 7);
    ferry::pinned_grid<int, 2> dst({100, 3});
    hold held(s);
    ferry::copy(dst.slice(all, 1), src.slice(all, 0), s);
    CHECK_FALSE(s.done());
    held.release();
    CHECK(dst(99, 1) == 7);
    CHECK(dst(99, 0) == 0);
}

TEST_CASE("a long copy with no stream does not wait for kernels that come after its start" *
          doctest::skip(!has_extensions() || usable_threads() < 2)) {
    if (!in_own_process()) return;
    faults::install();
    const std::vector<int> values = counting(4 * MiB);
    ferry::device_span<int> d(values.size());
    const ferry::stream blocking;
    hold(blocking).release(); // loads its kernel
    std::optional<hold> held;
    faults::before_next("copy", [&] { std::jthread([&] { held.emplace(blocking); }); });
    ferry::copy(d, values);
    REQUIRE(held);
    CHECK_FALSE(blocking.done());
    held.reset();
    CHECK(contents(d) == values);
}

TEST_CASE("helpers sleep while the bus takes nothing" *
          doctest::skip(usable_threads() < 2 || !has_extensions() || under_sanitizer())) {
    if (!in_own_process()) return;
    faults::install();
    const std::vector<int> values = counting(4 * MiB);
    ferry::device_span<int> d(values.size());
    std::chrono::duration<double> used = 1s;
    faults::before_next("copy", [&] {
        std::this_thread::sleep_for(50ms); // they fill the ring
        used = cpu_time_of([] { std::this_thread::sleep_for(400ms); });
    });
    ferry::copy(d, values);
    CHECK(used < 100ms);
    CHECK(contents(d) == values);
}

TEST_CASE("a wait sleeps if the device's flags ask for that" * doctest::skip(!on_cuda())) {
    if (!in_own_process()) return;
    prefer_blocking_waits();
    const ferry::stream s = free_stream();
    const ferry::device_span<int> d(MiB, 1, s);
    ferry::pinned_span<int> p(MiB, s);
    std::vector<int> plain(MiB);
    for (const auto& wait : std::initializer_list<std::function<void()>>{
             [&] { CHECK(p[0] == 1); }, [&] { s.record().synchronize(); },
             [&] { ferry::copy(plain, d, s); }, [&] { ferry::copy(plain, p); }}) {
        hold held(s);
        ferry::copy(p, d, s);
        const std::jthread later([&] {
            std::this_thread::sleep_for(600ms);
            held.release();
        });
        CHECK(cpu_time_of(wait) < 200ms);
        CHECK(held.released());
    }
}
