// configure, current_options, and their variables.

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("options");

using ferry::options;
using ferry::space;

TEST_CASE("variables set the options, and configure changes only those that it is given") {
    if (!in_own_process(
            {"FERRY_COPY_THREADS= 3 ", "FERRY_MEMORY_LIMIT=1.5 gib", "FERRY_IDLE_LIMIT=0"}))
        return;
    CHECK(ferry::current_options().copy_threads == 3);
    CHECK(ferry::current_options().idle_limit == 0);
    const options before = ferry::current_options();
    ferry::configure({.copy_threads = 4, .idle_limit = 256 << 20});
    CHECK(ferry::current_options().copy_threads == 4);
    CHECK(ferry::current_options().idle_limit == 256 * MiB);
    CHECK(ferry::current_options().memory_limit == 1536 * MiB);
    ferry::configure(before);
    ferry::configure({.memory_limit = options::automatic});
    CHECK(ferry::current_options().copy_threads == 3);
    CHECK(ferry::current_options().memory_limit == options::automatic);
}

TEST_CASE("a bad option is an error that names it, and changes nothing") {
    const options before = ferry::current_options();
    CHECK_REFUSED(misuse, "copy_threads is 0. Use a whole number from 1 to 16",
                  ferry::configure({.copy_threads = 0}));
    CHECK_REFUSED(misuse, "copy_threads is 17", ferry::configure({.copy_threads = 17}));
    CHECK_REFUSED(misuse, "idle_limit is -1",
                  ferry::configure({.copy_threads = 2, .idle_limit = -1}));
    CHECK_REFUSED(misuse, "memory_limit is 0",
                  ferry::configure({.idle_limit = 5, .memory_limit = 0}));
    CHECK(ferry::current_options().copy_threads == before.copy_threads);
    CHECK(ferry::current_options().idle_limit == before.idle_limit);
}

TEST_CASE("a bad variable is an error that names it") {
    if (!in_own_process()) return;
    for (const auto& [name, value] : {std::pair("FERRY_COPY_THREADS", "many"),
                                      {"FERRY_COPY_THREADS", "0"},
                                      {"FERRY_IDLE_LIMIT", "1,5G"},
                                      {"FERRY_IDLE_LIMIT", "G"},
                                      {"FERRY_MEMORY_LIMIT", "0"},
                                      {"FERRY_MEMORY_LIMIT", "50%"}}) {
        setenv(name, value, 1); // NOLINT(concurrency-mt-unsafe)
        CHECK_REFUSED(misuse, std::string(name) + " is \"" + value + "\". Use ",
                      ferry::current_options());
        unsetenv(name); // NOLINT(concurrency-mt-unsafe)
    }
}

TEST_CASE("copy_threads bounds the threads of a copy" * doctest::skip(usable_threads() < 2)) {
    if (!in_own_process({"FERRY_COPY_THREADS=1"})) return;
    const std::vector<int> values = counting(8 * MiB);
    CHECK(contents(ferry::to_device(values)) == values);
    CHECK(copy_threads() == 0);
    ferry::configure({.copy_threads = 2});
    CHECK(contents(values) == values);
    CHECK(copy_threads() == 1);
}

TEST_CASE("idle_limit bounds what stays idle") {
    if (!in_own_process({"FERRY_IDLE_LIMIT=5M"})) return;
    faults::install();
    const ferry::stream s;
    const auto segments_after_churn = [&]<class Owner>(Owner /*empty*/, std::ptrdiff_t expected) {
        ferry::trim();
        std::vector<Owner> spans;
        for (int i = 0; i < 8; ++i) spans.emplace_back(2 * MiB, ferry::no_init, s);
        spans.clear();
        s.synchronize();
        // Pinned segments go in the background.
        for (int i = 0; i < 500 && faults::memory_outstanding() > expected; ++i)
            std::this_thread::sleep_for(10ms);
        CHECK(faults::memory_outstanding() == expected);
    };
    segments_after_churn(ferry::device_span<char>(), 2);
    segments_after_churn(ferry::pinned_span<char>(), 2);
    ferry::configure({.idle_limit = 64 * MiB});
    segments_after_churn(ferry::device_span<char>(), 8);
    segments_after_churn(ferry::pinned_span<char>(), 8);
}

TEST_CASE("memory_limit bounds device memory, and the error names it") {
    if (!in_own_process({"FERRY_MEMORY_LIMIT=100M"})) return;
    const ferry::stream s;
    ferry::device_span<char>(2 * MiB, ferry::no_init, s).reset(); // idle, and given up if needed
    ferry::device_span<char> all(100 * MiB, ferry::no_init, s);
    const auto past_limit =
        doctest::Contains("the 100.0 MiB that memory_limit (FERRY_MEMORY_LIMIT) allows");
    CHECK_THROWS_WITH_AS(ferry::device_span<char>(1, s), past_limit, ferry::out_of_memory);
    CHECK_THROWS_WITH_AS(ferry::device_span<char>(1), past_limit, ferry::out_of_memory);
    if (has_extensions()) {
        using growable = ferry::device_span<char, ferry::growable_allocator<char>>;
        CHECK_THROWS_WITH_AS(growable(1), past_limit, ferry::out_of_memory);
    }

    // A batch's table is ferry's own.
    ferry::batch b;
    for (int i = 0; i < 1000; ++i) b.add(all.subspan(i, 1), all.subspan(1000 + i, 1));
    ferry::copy(b, s);
    CHECK_NOTHROW(ferry::pinned_span<char>(MiB, s));
    ferry::configure({.memory_limit = 101 * MiB});
    CHECK_NOTHROW(ferry::device_span<char>(1 * MiB));
    all.reset();
    CHECK_NOTHROW(ferry::device_span<char>(101 * MiB));
    CHECK(in_use(space::device) == 0);
}

TEST_CASE("idle memory alone does not reach memory_limit, which would wait for the device" *
          doctest::skip(!has_extensions())) {
    if (!in_own_process({"FERRY_MEMORY_LIMIT=64M"})) return;
    faults::install();
    const ferry::stream s;
    for (std::size_t bytes = 100 * KiB; bytes < 30 * MiB; bytes += bytes / 8)
        ferry::device_span<char>(bytes, ferry::no_init, s).reset();
    CHECK(faults::calls("synchronize_device") == 0);
}

TEST_CASE("a thread at the limit gets the memory that another is trimming") {
    if (!in_own_process({"FERRY_MEMORY_LIMIT=10M", "FERRY_IDLE_LIMIT=1G"})) return;
    faults::install();
    const ferry::stream s;
    ferry::device_span<char>(8 * MiB, ferry::no_init, s).reset();
    std::future<std::size_t> other;
    faults::before_next("synchronize_device", [&] {
        other =
            std::async(std::launch::async, [] { return ferry::device_span<char>(4 * MiB).size(); });
        std::this_thread::sleep_for(100ms);
    });
    ferry::trim();
    CHECK(other.get() == 4 * MiB);
}
