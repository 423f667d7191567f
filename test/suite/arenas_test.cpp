// How much memory the arenas hold, and when it goes back. On the cpu back end nothing touches the
// pages, so a device can be as large as a real one.

#include <malloc.h>

#include <cmath>

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("arenas");

namespace {

using ferry::no_init;
using ferry::space;
using bytes = ferry::device_span<char>;

/// In a process of its own, with a large device.
bool alone() { return in_own_process({"FERRY_CPU_MEMORY=32G"}); }
bool cannot_be_large() { return !has_extensions() || under_sanitizer(); }

std::size_t room_on_device() { return on_cpu() ? 32 * GiB : free_device_memory(); }

std::size_t segments_freed() { return faults::calls("free_async"); }

bool eventually(const std::function<bool()>& holds) {
    for (int i = 0; i < 1000 && !holds(); ++i) std::this_thread::sleep_for(10ms);
    return holds();
}

} // namespace

TEST_CASE("spans of an awkward size fill the device" * doctest::skip(cannot_be_large())) {
    if (!alone()) return;
    const ferry::stream s;
    const std::size_t room = room_on_device();
    std::vector<bytes> spans;
    CHECK_THROWS_AS(while (true) spans.emplace_back(129 * MiB, no_init, s), ferry::out_of_memory);
    CHECK(spans.size() * 129 * MiB >= room / 100 * 98);
}

TEST_CASE("a pinned span just over a power of two locks little more") {
    if (!alone()) return;
    const ferry::pinned_span<char> p(128 * MiB + 1, no_init, ferry::stream());
    CHECK(reserved(space::pinned) < p.size() / 100 * 102);
}

TEST_CASE("drifting sizes leave little behind, and small spans strand nothing large" *
          doctest::skip(cannot_be_large())) {
    if (!alone()) return;
    const ferry::stream s;
    std::mt19937 random(1);
    std::vector<bytes> large(16);
    std::vector<bytes> small;
    constexpr std::size_t steps = 2000;
    for (std::size_t step = 0; step < steps; ++step) {
        bytes& slot = large[random() % large.size()];
        slot.reset();
        slot = {MiB + (699 * MiB / steps) * step * (90 + random() % 11) / 100, no_init, s};
        small.emplace_back(1000, no_init, s);
    }
    const ferry::memory_stats all = ferry::stats(space::device);
    CHECK(all.peak_reserved <= all.peak_in_use / 2 * 3);
    large.clear();
    ferry::trim();
    CHECK(reserved(space::device) < 256 * MiB);
}

TEST_CASE("pinned temporaries past the idle limit stay while a loop uses them, and then go") {
    if (!in_own_process({"FERRY_IDLE_LIMIT=8M"})) return;
    faults::install();
    const ferry::stream s;
    const auto turn = [&] {
        std::array<ferry::pinned_span<char>, 3> all;
        for (auto& one : all) one = {17 * MiB, no_init, s};
    };
    turn();
    const std::size_t pinnings = faults::calls("register_host") + faults::calls("allocate");
    for (int i = 0; i < 100; ++i, std::this_thread::sleep_for(3ms)) turn();
    CHECK(faults::calls("register_host") + faults::calls("allocate") == pinnings);
    CHECK(eventually([] { return reserved(space::pinned) <= 8 * MiB; }));
}

TEST_CASE("a million small spans take little of the host, and few segments" *
          doctest::skip(cannot_be_large() || is_emulated())) {
    if (!alone()) return;
    faults::install();
    const ferry::stream s;
    std::vector<bytes> spans;
    spans.reserve(1'000'000);
    const auto heap_bytes = [] {
        return mallinfo2().uordblks + mallinfo2().hblkhd - (on_cpu() ? reserved(space::device) : 0);
    };
    bytes(1, s).reset();
    const std::size_t before = heap_bytes();
    while (spans.size() < spans.capacity()) spans.emplace_back(64, no_init, s);
    CHECK(heap_bytes() - before <= 245 * MiB);
    CHECK(faults::calls("allocate_async") < 200);
    spans.clear();
    ferry::trim();
    CHECK(heap_bytes() < before + MiB);
}

TEST_CASE("thousands of growable spans work, or the error names max_bytes" *
          doctest::skip(cannot_be_large() || is_emulated())) {
    if (!in_own_process({"FERRY_CPU_MEMORY=80G"})) return;
    using allocator = ferry::growable_allocator<char>;
    std::vector<ferry::device_span<char, allocator>> spans;
    const auto make = [&](allocator from) {
        for (spans.clear(); spans.size() < 4000;) spans.emplace_back(1, no_init, from);
    };
    CHECK_THROWS_WITH_AS(make({}), doctest::Contains("max_bytes"), ferry::out_of_memory);
    CHECK_NOTHROW(make(allocator(0, 64 * MiB)));
}

TEST_CASE("thousands of streams hold little, whether their spans are live or gone" *
          doctest::skip(!has_extensions())) {
    if (!in_own_process({"FERRY_IDLE_LIMIT=16M"})) return;
    const std::vector<ferry::stream> streams(2000);
    std::vector<bytes> spans;
    for (const ferry::stream& s : streams) {
        spans.emplace_back(KiB, no_init, s);
        bytes(MiB, no_init, s).reset();
        s.synchronize();
    }
    CHECK(reserved(space::device) <= (on_cpu() ? 18 : 128) * MiB); // the driver's pools round up
}

TEST_CASE("cudaMalloc gets most of the card after that much was freed, beside a live tenth" *
          doctest::skip(cannot_be_large())) {
    if (!alone()) return;
    const ferry::stream s;
    const std::size_t room = room_on_device();
    std::mt19937 random(1);
    const auto take = [&](std::size_t tenths) {
        std::vector<bytes> spans;
        for (std::size_t total = 0; total < room / 10 * tenths; total += spans.back().size())
            spans.emplace_back(static_cast<std::size_t>(
                                   std::exp2(std::uniform_real_distribution(12.0, 29.0)(random))),
                               no_init, s);
        return spans;
    };
    for (const std::size_t live_tenths : {0, 1}) {
        const std::vector<bytes> kept = take(live_tenths);
        take(7).clear();
        s.synchronize();
        CHECK(raw_allocation_fits(room / 10 * 7));
    }
}

TEST_CASE("an idle segment past the limit goes back for each of its three reasons" *
          doctest::skip(!has_extensions())) {
    if (!in_own_process({"FERRY_IDLE_LIMIT=1M"})) return;
    faults::install();
    const ferry::stream s;
    bytes kept(20 * MiB, no_init, s);
    const auto frees_after = [&](const auto& action) {
        const std::size_t before = segments_freed();
        bytes(20 * MiB, no_init, s).reset();
        CHECK(segments_freed() == before);
        action();
        return segments_freed() - before;
    };
    CHECK(frees_after([&] { s.synchronize(); }) == 1);
    CHECK(frees_after([&] {
              std::this_thread::sleep_for(1100ms);
              bytes(1, no_init, s).reset();
          }) == 1);
    CHECK(frees_after([&] { kept.reset(); }) >= 2);
}

TEST_CASE("a trace of large spans soon stops calling the driver" *
          doctest::skip(cannot_be_large())) {
    if (!alone()) return;
    faults::install();
    const ferry::stream s;
    std::mt19937 random(2);
    std::uniform_real_distribution<double> exponent(24, 29);
    std::vector<bytes> live(16);
    const auto calls_in = [&](int steps) {
        const std::size_t before = faults::calls("allocate_async");
        while (steps-- != 0) {
            bytes& slot = live[random() % live.size()];
            slot.reset();
            slot = {static_cast<std::size_t>(std::exp2(exponent(random))), no_init, s};
        }
        return faults::calls("allocate_async") - before;
    };
    calls_in(20'000);
    CHECK(calls_in(100'000) < 100);
}

TEST_CASE("spans handed to another thread and stream come back, with their contents unharmed") {
    if (!alone()) return;
    const ferry::stream maker = free_stream();
    const ferry::stream user = free_stream();
    ferry::pinned_span<int> seen(2000);
    for (int round = 0; round < 100; ++round) {
        std::vector<ferry::device_span<int>> made;
        for (int i = 0; i < 20; ++i) made.emplace_back(16 * KiB, round * 20 + i, maker);
        std::thread([&] {
            for (int i = 0; i < 20; ++i)
                ferry::copy(seen.subspan(round * 20 + i, 1), made[i].last(1), user);
            made.clear();
        }).join();
        if (round % 5 == 0) user.synchronize();
    }
    CHECK(contents(seen) == counting(2000, 0));
    CHECK(ferry::stats(space::device).peak_reserved <= 64 * MiB); // of 125 in all
}

TEST_CASE("dropped spans do not keep their finished streams alive while there is room") {
    if (!in_own_process()) return;
    faults::install();
    const ferry::stream s = free_stream();
    bytes d(KiB, s);
    for (int i = 0; i < 200; ++i) {
        const ferry::stream brief = free_stream();
        {
            const hold held(brief);
            ferry::copy(d, ferry::pinned_span<char>(KiB, s), brief);
        }
        brief.synchronize();
    }
    CHECK(faults::calls("create_stream") - faults::calls("destroy_stream") <= 20);
}

TEST_CASE("the user's function may free memory and have ferry try again") {
    if (!in_own_process({"FERRY_MEMORY_LIMIT=10M"})) return;
    const ferry::stream s;
    std::vector<bytes> cache;
    for (int i = 0; i < 3; ++i) cache.emplace_back(3 * MiB, no_init, s);
    int calls = 0;
    ferry::on_out_of_memory([&](const ferry::memory_shortage& shortage) {
        ++calls;
        CHECK(shortage.where == space::device);
        CHECK(shortage.bytes == 6 * MiB);
        CHECK_THROWS_AS(bytes(10 * MiB), ferry::out_of_memory); // which does not call it again
        return !cache.empty() && (cache.pop_back(), true);
    });
    bytes wanted(6 * MiB, no_init);
    CHECK(calls == 2);
    CHECK_THROWS_AS(bytes(6 * MiB, s), ferry::out_of_memory);
    CHECK(calls == 4);
    CHECK_THROWS_AS(bytes(11 * MiB), ferry::out_of_memory); // which nothing could help
    wanted.reset();
    wanted = bytes(4 * MiB + 1);
    wanted.resize(5 * MiB); // whose first try, with room to grow, does not fit
    CHECK(calls == 4);
    ferry::on_out_of_memory(nullptr);
    CHECK_THROWS_AS(bytes(6 * MiB), ferry::out_of_memory);
    CHECK(calls == 4);
}

TEST_CASE("memory that a host function has just dropped is there for the next span") {
    if (!in_own_process({"FERRY_MEMORY_LIMIT=10M"})) return;
    const ferry::stream s;
    for (int i = 0; i < 200; ++i) {
        bytes big;
        REQUIRE_NOTHROW(big = bytes(6 * MiB, no_init, s));
        s.enqueue([&] { big.reset(); });
        s.synchronize();
    }
}

TEST_CASE("a span that a host function drops after its stream is gone leaves nothing behind" *
          doctest::skip(!has_extensions())) {
    if (!in_own_process()) return;
    faults::install();
    const ferry::stream other;
    const ferry::stream lender;
    bytes last;
    for (const bool borrowed : {false, on_cuda()}) {
        {
            const ferry::stream s =
                borrowed ? ferry::stream::borrow(lender.native()) : ferry::stream();
            last = bytes(MiB, no_init, s);
        }
        const std::size_t before = segments_freed();
        other.enqueue([&] { last = {}; });
        other.synchronize();
        CHECK(eventually([&] { return segments_freed() > before; }));
    }
}

TEST_CASE("past the limit the error waits for nothing, and lists the largest spans") {
    if (!in_own_process({"FERRY_MEMORY_LIMIT=64M"})) return;
    const ferry::stream s = free_stream();
    std::vector<bytes> spans;
    for (std::size_t i = 1; i <= 7; ++i) {
        bytes made(i * MiB, no_init, s); // emplace_back would give a line of the library
        spans.push_back(std::move(made));
        spans.back().label("layer\n" + std::to_string(i));
    }
    bytes(KiB, no_init, s).reset();
    const hold held(s);
    std::string message;
    try {
        bytes(40 * MiB, no_init, s).reset();
    } catch (const ferry::out_of_memory& e) {
        message = e.what();
    }
    CHECK_FALSE(s.done());
    CHECK_SAYS(message, "28.0 MiB in use and ");
    CHECK_SAYS(message, "stranded or idle beside it, of the 64.0 MiB that memory_limit");
    CHECK_SAYS(message, "The largest spans: 7.0 MiB \"layer\\x0a7\" made at arenas_test.cpp:");
    CHECK_SAYS(message, "x0a3");
    CHECK(message.find("x0a2") == std::string::npos);
}

TEST_CASE("what the driver's pool keeps idle does not take the process past memory_limit") {
    if (!alone()) return;
    ferry::configure({.memory_limit = GiB});
    const ferry::stream s;
    for (const std::size_t size : {8 * MiB, 128 * MiB}) { // which come from two pools
        std::vector<bytes> spans(768 * MiB / size);
        for (bytes& one : spans) one = bytes(size, no_init, s);
        CHECK(reserved(space::device) <= GiB);
        spans.clear();
        s.synchronize();
    }
}

TEST_CASE_TEMPLATE("stats give the peak in use, which can be reset", Owner, bytes,
                   ferry::pinned_span<char>) {
    if (!alone()) return;
    const ferry::stream s;
    constexpr space where = Owner::memory_space;
    const Owner kept(1000, s);
    Owner(5000, s).reset();
    CHECK(ferry::stats(where).peak_in_use == 6000);
    Owner(50 * MiB, no_init, s).reset();
    CHECK(ferry::stats(where).peak_in_use == 50 * MiB + 1000);
    ferry::trim();
    ferry::reset_peaks(where);
    CHECK(ferry::stats(where).peak_in_use == 1000);
    CHECK(ferry::stats(where).peak_reserved == reserved(where));
}

TEST_CASE("a reused part of a fresh segment is zeroed again") {
    if (!alone()) return;
    const ferry::stream s;
    ferry::pinned_span<char>(6 * MiB, 'x', s).reset();
    const ferry::pinned_span<char> first(3 * MiB, s);
    CHECK(all_equal(first, 0));
    CHECK(all_equal(ferry::pinned_span<char>(3 * MiB, s), 0));
}

TEST_CASE("a view finds its own span among its neighbours") {
    const ferry::stream s;
    bytes(MiB, no_init, s).reset();
    std::vector<bytes> spans;
    for (std::size_t n = 1; n < 300 * KiB; n += n / 3 + 1)
        spans.emplace_back(n, no_init, s).label(std::to_string(n));
    for (bytes& one : spans) {
        const ferry::device_view<char> past_the_end(one.last(1).data(), 2);
        CHECK_REFUSED(out_of_range, '"' + std::string(one.label()) + '"',
                      ferry::fill(past_the_end, 0, s));
    }
}
