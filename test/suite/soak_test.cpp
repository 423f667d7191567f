// Nothing grows with history. Time is not measured here; calls to the back end stand for it.

#include <malloc.h>

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("soak");

namespace {

struct footprint {
    std::size_t heap = mallinfo2().uordblks;
    std::size_t events = faults::calls("create_event") - faults::calls("destroy_event");
    std::size_t streams = faults::calls("create_stream") - faults::calls("destroy_stream");
    std::size_t threads = process_status("Threads");
};

footprint settled() {
    std::this_thread::sleep_for(100ms);
    return {};
}

} // namespace

TEST_CASE("ten thousand streams come and go over long-lived spans") {
    if (!in_own_process()) return;
    faults::install();
    ferry::device_span<int> d(64);
    ferry::pinned_span<int> p(64, 1);
    const auto calls_for = [&](int streams) {
        const std::size_t before = faults::calls();
        for (int i = 0; i < streams; ++i) {
            // A dead stream keeps an event until its last free has run. This wait, which cleans
            // nothing up, keeps the scheduler from deciding how many of those there are.
            if (i % 8 == 0) faults::await_device();
            const ferry::stream s;
            const ferry::device_span<int> mine(64, s);
            ferry::copy(d, p, s);
            d.on(s);
            s.synchronize();
        }
        return (faults::calls() - before) / streams;
    };
    const std::size_t early_calls = calls_for(1000);
    const footprint early = settled();
    const std::size_t late_calls = calls_for(9000);
    const footprint late = settled();
    CHECK(late_calls <= early_calls + 1);
    CHECK(late.heap <= early.heap + MiB);
    CHECK(late.events <= early.events + 32);
    CHECK(late.streams <= 32);
    CHECK(late.threads <= early.threads);
}

TEST_CASE("a stream that nobody waits for gathers no events") {
    if (!in_own_process()) return;
    faults::install();
    const ferry::stream s;
    ferry::device_span<int> d(1);
    const ferry::pinned_span<int> p(1);
    const auto run = [&](int rounds) {
        for (int i = 0; i < rounds; ++i) {
            for (int j = 0; j < 100; ++j) ferry::copy(d, p, s);
            s.record().synchronize(); // holds the host back, but tells the stream's state nothing
        }
        return settled();
    };
    const footprint early = run(100);
    const footprint late = run(900);
    CHECK(late.events <= 500);
    CHECK(late.heap <= early.heap + MiB);
}

TEST_CASE("a million live spans hold no events, and give all their memory back" *
          doctest::skip(!has_extensions())) {
    if (!in_own_process()) return;
    faults::install();
    const std::size_t count = under_sanitizer() ? 50'000 : 1'000'000;
    const ferry::stream s;
    std::vector<ferry::device_span<int>> spans;
    spans.reserve(count);
    while (spans.size() < count) {
        spans.emplace_back(4, ferry::no_init, s);
        if (spans.size() % 10 == 0) spans.back() = {4, 7, s};
        if (spans.size() % 1000 == 0) s.record().synchronize();
    }
    CHECK(in_use(ferry::space::device) == count * 16);
    CHECK(footprint().events <= 500);
    CHECK(contents(spans[count / 2 - 1].first(2)) == std::vector{7, 7});
    spans.clear();
    ferry::trim();
    CHECK(faults::memory_outstanding() == 0);
    CHECK(reserved(ferry::space::device) == 0);
}
