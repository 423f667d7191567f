#include "support/prelude.hpp"

TEST_SUITE_BEGIN("diagnostics");

namespace {

bool checked() { return in_own_process({"FERRY_CHECK=1"}); }
std::string at(int line) { return "diagnostics_test.cpp:" + std::to_string(line); }

ferry::device_span<int> global_span;

} // namespace

TEST_CASE("a race is reported even when the timing was lucky") {
    if (!checked()) return;
    const ferry::stream a;
    const ferry::stream b;
    ferry::device_span<int> d(100, a);
    ferry::pinned_span<int> out(100, -1);
    d.label("positions");
    const int line = __LINE__ + 1;
    ferry::fill(d, 1, a);
    std::this_thread::sleep_for(50ms);
    const std::string message = refusal(ferry::errc::misuse, [&] { ferry::copy(out, d, b); });
    CHECK(message == at(line + 2) +
                         ": copy: race: this call reads \"positions\" (device) while the fill at " +
                         at(line) +
                         " may still be writing it on another stream. Between the two, "
                         "call this_stream.wait(that_stream).");
    CHECK(all_equal(out, -1));
    b.wait(a);
    ferry::copy(out, d, b);
    CHECK(all_equal(out, 1));
}

TEST_CASE("races through kernels, batches, early events and plain ranges are reported") {
    if (!checked()) return;
    const ferry::stream a = free_stream();
    const ferry::stream b = free_stream();
    ferry::device_span<int> d(100);
    ferry::device_span<int> e(100);

    launch_add(d.on(a), 1, a);
    CHECK_REFUSED(misuse, "read_on", d.on(b));
    ferry::batch copies;
    copies.add(e.first(1), d.last(1));
    CHECK_REFUSED(misuse, "the kernel at", ferry::copy(copies, b));
    a.synchronize();

    const ferry::event too_early = a.record();
    ferry::copy(e, d, a);
    b.wait(too_early);
    CHECK_REFUSED(misuse, "still be reading", ferry::fill(d.subspan(99), 0, b));
    a.synchronize();

    std::vector<int, ferry::pinned_allocator<int>> v(100);
    ferry::copy(ferry::as_pinned(v), d, a);
    CHECK_REFUSED(misuse, "race", ferry::copy(e, v, b));
}

TEST_CASE("correct programs give no report") {
    if (!checked()) return;
    const ferry::stream a;
    const ferry::stream b;
    const ferry::stream c = free_stream();
    auto d = ferry::to_device(counting(100), a);
    ferry::device_span<int> e(100, a);
    ferry::pinned_span<int> out(100);

    ferry::copy(e.first(50), d.first(50), a); // shared reads and disjoint halves
    ferry::copy(e.last(50), d.first(50), b);
    d.read_on(c);
    c.wait(b); // through a third stream
    c.wait(a);
    a.wait(c.record());
    const auto columns = ferry::as_grid(e, {50, 2});
    ferry::fill(columns.slice(ferry::all, 0), 1, a);
    ferry::fill(columns.slice(ferry::all, 1), 2, c);
    e.wait(); // through an owner's wait
    ferry::copy(out, e, b);
    CHECK(out[1] == 2); // through the host's
    launch_add(e.on(c), 1, c);
    CHECK(e.read(0) == 2); // through a blocking call
    ferry::fill(e, 3, a);
    ferry::fill(d, 0, nullptr); // through the default stream
    ferry::fill(e, 4, b);
    e.resize(1000, 4, c); // through a resize
    ferry::copy(out, e.first(100), a);
    while (!a.done()) std::this_thread::yield();
    ferry::fill(e, 5, c);
    CHECK(out[0] == 4);
    global_span = std::move(e);
}

TEST_CASE("a view whose owner is gone, or has moved, is reported") {
    if (!checked()) return;
    const ferry::stream s;
    ferry::device_span<int> d(100, s);
    d.label("neighbours");
    const auto before_resize = d.view();
    const int line = __LINE__ + 1;
    d.resize(1000, s);
    CHECK_REFUSED(misuse,
                  "\"neighbours\" (device), made at " + at(line - 4) +
                      ", whose memory was moved by resize at " + at(line),
                  before_resize.on(s));
    const auto before_reset = d.view();
    d.reset();
    const ferry::device_span<int> same_size(1000, s);
    CHECK_REFUSED(misuse, "owner is gone", ferry::fill(before_reset, 1));

    ferry::host_span<int> h(4);
    const std::span<int> dangling = h;
    h.reset();
    CHECK_REFUSED(misuse, "owner is gone", ferry::to_device(dangling));
}

TEST_CASE("a download of memory that nothing wrote is reported") {
    const int line = __LINE__;
    if (const auto child = rerun({"FERRY_CHECK=1"})) {
        CHECK(child->status == 0);
        CHECK_SAYS(child->output, at(line + 18) + ": copy: \"sums\" (device) was made at " +
                                      at(line + 10) +
                                      " with no_init, and nothing has written element 60");
        CHECK(std::ranges::count(child->output, '\n') == 2);
        return;
    }
    const ferry::stream s;
    ferry::device_span<int> d(100, ferry::no_init, s);
    const ferry::device_span<int> ones(100, 1);
    ferry::pinned_span<int> out(100);
    d.label("sums");
    ferry::fill(d.first(30), 1, s);
    launch_copy(d.subspan(30, 30), ones.view(), s); // ferry never hears of this kernel
    ferry::copy(out.first(60), d.first(60), s);
    CHECK(out[59] == 1);
    ferry::copy(out, d, s);
    (void)d.read(99, s);
}

TEST_CASE("spans alive at exit are reported") {
    if (const auto child = rerun({"FERRY_CHECK=1", "ASAN_OPTIONS=detect_leaks=0"})) {
        CHECK_SAYS(child->output, "never destroyed");
        CHECK_SAYS(child->output, "400 B  \"lost\" (device), made at diagnostics_test.cpp:");
        return;
    }
    (new ferry::device_span<int>(100))->label("lost");
}

TEST_CASE("the errors that destructors had to ignore are counted") {
    if (const auto child = rerun({"FERRY_CHECK=1"})) {
        CHECK(child->status == 0);
        CHECK(child->output ==
              "ferry: destructors had to ignore 2 errors. The first: no way back\n");
        return;
    }
    struct refusing : std::allocator<int> {
        void deallocate(int* p, std::size_t n) {
            allocator::deallocate(p, n);
            throw std::runtime_error("no way back");
        }
    };
    const ferry::host_span<int, refusing> first(1);
    const ferry::host_span<int, refusing> second(1);
}

TEST_CASE("under the checker AddressSanitizer sees a one-element overrun" *
          doctest::skip(!FERRY_ADDRESS_SANITIZED)) {
    if (const auto child = rerun({"FERRY_CHECK=1"})) {
        CHECK_SAYS(child->output, "heap-buffer-overflow");
        CHECK_SAYS(child->output, "0 bytes after 400-byte region");
        return;
    }
    const ferry::stream s;
    ferry::device_span<int> d(100, s);
    launch_poke(ferry::device_view<int>(d.on(s).data(), 101), 100, s);
    s.synchronize();
}

TEST_CASE("a checked build stops at a bad index into a view" *
          doctest::skip(!FERRY_CHECKED_BUILD)) {
    if (const auto child = rerun()) {
        CHECK_SAYS(child->output, "index 4 is outside [0, 4)");
        return;
    }
    ferry::host_span<int> h(4);
    h.view()[4] = 1;
}

TEST_CASE("a checked build stops the host from indexing a device view" *
          doctest::skip(!FERRY_CHECKED_BUILD)) {
    if (const auto child = rerun()) {
        CHECK_SAYS(child->output, "the host indexed a device view");
        return;
    }
    ferry::device_span<int> d(4);
    d.view()[0] = 1;
}

TEST_CASE("FERRY_SYNC waits after every call") {
    if (!in_own_process({"FERRY_SYNC=1"})) return;
    faults::install();
    const ferry::stream s = free_stream();
    ferry::device_span<int> d(100, s);
    hold held(s);
    held.release_soon();
    ferry::fill(d, 1, s);
    CHECK(held.released());
    CHECK(s.done());

    faults::fail_once(0, faults::kind::device_fault, "synchronize_stream");
    CHECK_REFUSED(device_fault, "queued before this call", ferry::fill(d, 2, s));
    faults::fail_once(1, faults::kind::device_fault, "synchronize_stream");
    CHECK_REFUSED(device_fault, at(__LINE__) + ": fill", ferry::fill(d, 3, s));
}

TEST_CASE("FERRY_PROFILE prints each call site, with advice") {
    const int line = __LINE__;
    if (const auto child = rerun({"FERRY_PROFILE=1"})) {
        CHECK(child->status == 0);
        CHECK_SAYS(child->output, "\ndiagnostics_test.cpp:");
        CHECK_SAYS(child->output, std::string("copy           host_to_device   ") +
                                      (has_extensions() || on_hip() ? "staged" : "driver") +
                                      "             1   16.0 MiB");
        CHECK_SAYS(child->output,
                   "copy           device_to_host   driver           200    3.1 KiB");
        CHECK_SAYS(child->output, at(line + 17) + ": 200 allocations with no stream");
        CHECK_SAYS(child->output, at(line + 18) + ": 200 copies of 16 B on average");
        return;
    }
    const ferry::stream s;
    const auto big = ferry::to_device(counting(4 * MiB), s);
    ferry::pinned_span<int> out(4);
    for (int i = 0; i < 200; ++i) {
        const ferry::device_span<int> d(4, ferry::no_init);
        ferry::copy(out, d, s);
    }
}

TEST_CASE("report may be called while other threads make spans") {
    const std::jthread maker([](const std::stop_token& over) {
        const ferry::stream s;
        for (int n = 1; !over.stop_requested(); n = n % 100 + 1)
            const ferry::device_span<int> churn(n, ferry::no_init, s);
    });
    ferry::host_span<int> mine(1);
    mine.label("mine");
    for (int i = 0; i < 2000; ++i) REQUIRE(ferry::report().find("mine") != std::string::npos);
}
