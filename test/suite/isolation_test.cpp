// A call touches only the streams that it names, or that its operands were made, queued or declared
// on. FERRY_ISOLATION_SEED changes the random calls.

#include <gsl/util>

#include <latch>

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("isolation" * doctest::skip(!has_extensions()));

namespace {

constexpr std::size_t n = 3000;

/// One thread's streams and memory, and every kind of call on them that may not wait for the
/// device.
class tenant {
public:
    /// The kinds before the download never wait for the tenant's own streams, and nor does that.
    static constexpr unsigned download = 11;
    static constexpr unsigned all_kinds = 22;

    /// `foreign` is its slice of memory that has no block, interleaved with the other tenants'.
    tenant(std::size_t seed, std::array<ferry::device_view<int>, 2> foreign)
        : random_(seed), foreign_(foreign) {}

    void reserve_streams() const {
        faults::reserve(&s);
        faults::reserve(&side);
    }

    void call(unsigned kinds) {
        const std::size_t m = 1 + random_() % n;
        const auto rows = ferry::as_grid(plain_, {m}, {2});
        const auto kind = random_() % kinds;
        const auto start = std::chrono::steady_clock::now();
        const auto timed = gsl::finally([&] {
            CHECK_MESSAGE(std::chrono::steady_clock::now() - start < 10s, "call ", kind, " waited");
        });
        switch (kind) {
        case 0: return ferry::device_span<int>(m * (1 + random_() % 200), 1, s).reset();
        case 1: return ferry::copy(d_.first(m), ferry::pinned_span<int>(m, 2, s), s);
        case 2: return ferry::copy(d_.first(m), ferry::managed_span<int>(m, s), s);
        case 3: return ferry::copy(d_.first(m), ferry::device_span<int>(m, side), s);
        case 4: return ferry::copy(d_.first(m), std::span(plain_).first(m), s);
        case 5: return ferry::copy(d_.first(m), rows, s);
        case 6: return side.wait(s);
        case 7: return ferry::fill(foreign_[m % 2].subspan(m % 50), 3, s);
        case 8: return ferry::copy(scattered(), s);
        case 9: {
            ferry::device_span<int> declared(m, s);
            return void(declared.on(side));
        }
        case 10: return ferry::device_span<int>(m, side).resize(2 * m, s);
        case 11: return ferry::copy(pinned_, d_, s);
        case 12: return s.synchronize();
        case 13: return void(d_.read(m - 1, s));
        case 14: return ferry::copy(rows, d_.first(m), no_stream());
        case 15: return ferry::copy(scattered(), no_stream());
        case 16: return void(pinned_[0]);
        case 17: return void(ferry::to_host(ferry::to_device(large_, s), s));
        case 18: return launch_add(d_.on(s), 1, s);
        case 19: return s.enqueue([dropped = ferry::pinned_span<int>(m, s)] {});
        case 20: return void(ferry::report().size() + in_use(ferry::space::device));
        default: {
            ferry::device_span<int> dropped(m, s);
            if (on_cuda()) return ferry::copy(dropped, ferry::pinned_span<int>(m, s), third_);
            return ferry::copy(dropped, ferry::pinned_span<int>(m, s), free_stream());
        }
        }
    }

    const ferry::stream s = free_stream();
    const ferry::stream side = free_stream();

private:
    /// On a GPU the default stream's work at times waits for a held stream: see docs/tuning.md.
    [[nodiscard]] ferry::stream_ref no_stream() const {
        return on_cuda() ? s : ferry::stream_ref();
    }

    /// Both ends of the foreign memory, so that its bounds take in the other tenants'.
    ferry::batch scattered() {
        ferry::batch b;
        for (std::size_t i = 0; i < 200; ++i)
            b.add(foreign_[i % 2].subspan(i / 2, 1), std::span(plain_).subspan(i, 1));
        return b;
    }

    ferry::stream third_ = free_stream();
    std::mt19937_64 random_;
    std::array<ferry::device_view<int>, 2> foreign_;
    std::vector<int> plain_ = counting(2 * n);
    std::vector<int> large_ = counting(MiB);
    ferry::device_span<int> d_{n, s};
    ferry::pinned_span<int> pinned_{n, s};
};

/// The calls that wait for the whole device.
std::size_t device_waits() {
    return faults::calls("synchronize_device") + faults::calls("free") +
           faults::calls("unregister_host");
}

/// Runs `work` on a thread that shares nothing with `busy`, which must stay held or capturing.
void beside(const ferry::stream& busy, const std::function<void(const ferry::stream&)>& work) {
    const std::size_t waits = device_waits();
    faults::reserve(&busy);
    std::thread([&] { work(free_stream()); }).join();
    std::this_thread::sleep_for(50ms); // for a free in the background
    CHECK(faults::trespasses() == std::vector<std::string>());
    CHECK(device_waits() == waits);
}

void read_and_upload(const ferry::stream& b) {
    const std::vector<int> values = counting(50 * KiB / sizeof(int));
    ferry::device_span<int> d(values.size(), b);
    ferry::copy(d, values, b);
    ferry::copy(d.first(100), ferry::as_grid(values, {100}, {2}), b);
    CHECK(d.read(1, b) == 3);
}

} // namespace

TEST_CASE("threads with nothing in common never touch or wait for each other's streams") {
    // With or without ferry, streams that share one of a GPU's hardware queues wait for each other.
    // So there the test asks for all the queues, and makes fewer streams than that.
    if (!in_own_process({"FERRY_CPU_MEMORY=4G", "CUDA_DEVICE_MAX_CONNECTIONS=32"})) return;
    faults::install();
    constexpr std::size_t tenants = 4;
    ferry::growable_allocator<int> untracked;
    const auto foreign = ferry::as_device(untracked.allocate(200 * tenants), 200 * tenants);
    const std::size_t seed = setting("FERRY_ISOLATION_SEED", 1);
    std::latch stalled(2);
    std::latch finished(2);
    std::latch judged(1);
    const auto live = [&](std::size_t number) {
        tenant me(seed * tenants + number, {foreign.subspan(100 * number, 100),
                                            foreign.subspan(100 * (tenants + number), 100)});
        me.reserve_streams();
        if (number >= 2) {
            stalled.wait();
            for (int i = 0; i < 3000; ++i) me.call(tenant::all_kinds);
            finished.count_down();
            return judged.wait();
        }
        // These two leave work in flight in every arena: behind a kernel, and before a capture.
        hold held(me.s);
        auto dropped =
            std::tuple(ferry::pinned_span<int>(n, me.s), ferry::device_span<int>(n, me.s),
                       ferry::device_span<int>(100 * MiB, ferry::no_init, me.s));
        // A GPU's streams share copy queues, where a download that cannot start holds up others.
        const unsigned kinds = tenant::download + (ferry::backend_name() == "cuda" ? 0 : 1);
        for (int i = 0; i < 100; ++i) me.call(kinds);
        me.s.enqueue([] {});
        faults::pretend_capture(&me.s, number == 1);
        if (number == 0) std::get<2>(dropped).reset();
        std::get<0>(dropped).reset();
        std::get<1>(dropped).reset();
        stalled.count_down();
        judged.wait();
        faults::pretend_capture(&me.s, false);
        CHECK_FALSE(me.s.done());
    };
    { // the first hold loads kernels, which waits for the device
        const hold first(free_stream());
    }
    const std::size_t waits = device_waits();
    std::vector<std::jthread> threads;
    for (std::size_t number = 0; number < tenants; ++number) threads.emplace_back(live, number);
    finished.wait();
    CHECK(faults::trespasses() == std::vector<std::string>());
    CHECK(device_waits() == waits);
    judged.count_down();
    threads.clear();
    untracked.deallocate(foreign.data(), foreign.size());
}

TEST_CASE("pinned memory dropped under a held stream holds up no other" *
          doctest::skip(under_sanitizer())) {
    if (!in_own_process({"FERRY_IDLE_LIMIT=1G"})) return;
    faults::install();
    const ferry::stream a = free_stream();
    ferry::pinned_span<char> large(256 * MiB, ferry::no_init, a);
    const hold held(a);
    large.reset();
    beside(a, [](const ferry::stream& b) {
        read_and_upload(b);
        CHECK(ferry::pinned_span<int>(100, 1, b)[0] == 1);
    });
    CHECK_FALSE(a.done());
}

TEST_CASE("the successor of pinned memory that a host function dropped waits for no other stream" *
          doctest::skip(under_sanitizer())) {
    if (!in_own_process({"FERRY_IDLE_LIMIT=1G"})) return;
    faults::install();
    const ferry::stream s = free_stream();
    // It is freed after the last event that `synchronize` knows of.
    struct late {
        ferry::pinned_span<char> large;
        std::shared_ptr<void> delay{nullptr, [](void*) { std::this_thread::sleep_for(100ms); }};
    };
    s.enqueue([dropped = late{{300 * MiB, ferry::no_init, s}}] {});
    s.synchronize();
    const std::size_t waits = device_waits();
    const ferry::pinned_span<char> next(300 * MiB, ferry::no_init, s);
    CHECK(device_waits() == waits);
    CHECK(reserved(ferry::space::pinned) < 400 * MiB);
}

TEST_CASE(
    "small batches from plain memory do not wait when they have used all the scratch memory") {
    const ferry::stream s = free_stream();
    const std::vector<int> values = counting(50);
    ferry::device_span<int> d(values.size(), s);
    ferry::batch b;
    for (std::size_t i = 0; i < 12; ++i) b.add(d.subspan(i, 1), std::span(values).subspan(i, 1));
    b.add(d.last(38), std::span(values).last(38));
    { // an empty entry borrows nothing
        ferry::device_span<int> gone(1);
        b.add(gone.first(0), std::span(values).first(0));
    }
    ferry::copy(b, s);
    hold held(s);
    for (int i = 0; i < 70; ++i) ferry::copy(b, s);
    ferry::fill(d, 0, s);
    ferry::copy(b, s);
    CHECK_FALSE(s.done());
    held.release();
    CHECK(contents(d) == values);
}

TEST_CASE("synchronize does not wait behind a free past the idle limit") {
    if (!in_own_process({"FERRY_IDLE_LIMIT=0"})) return;
    const ferry::stream a = free_stream();
    const ferry::stream s = free_stream();
    ferry::device_span<int> d(100, a);
    ferry::pinned_span<int> source(100, s);
    const hold held(a);
    ferry::copy(d, source, a);
    source.reset();
    s.enqueue([captured = counting(1)] {});
    s.synchronize();
    CHECK_FALSE(a.done());
}

TEST_CASE("a read does not push a full pinned arena over its limit" *
          doctest::skip(under_sanitizer())) {
    if (!in_own_process({"FERRY_IDLE_LIMIT=1G"})) return;
    faults::install();
    const ferry::stream a = free_stream();
    ferry::pinned_span<char>(900 * MiB, ferry::no_init, a).reset();
    const hold held(a);
    beside(a, [](const ferry::stream& b) {
        read_and_upload(b);
        ferry::device_span<int> d(1, b);
        // Elsewhere the tests' kernels are host functions, which may all share one thread.
        on_cuda() ? launch_add(d.on(b), 1, b) : ferry::fill(d, 1, b);
        CHECK(d.read(0, b) == 1);
    });
    CHECK_FALSE(a.done());
}

TEST_CASE("a read does not wait for a capture on a stream that has just uploaded") {
    if (!in_own_process()) return;
    faults::install();
    const ferry::stream a = free_stream();
    const std::vector<int> values = counting(200);
    ferry::device_span<int> d(100, a);
    const hold held(a);
    ferry::copy(d, ferry::as_grid(values, {100}, {2}), a);
    faults::pretend_capture(&a, true);
    beside(a, read_and_upload);
    faults::pretend_capture(&a, false);
}

TEST_CASE("trim takes other streams' idle memory without touching those streams") {
    if (!in_own_process()) return;
    faults::install();
    const ferry::stream a = free_stream();
    ferry::device_span<int>(100, a).reset();
    ferry::pinned_span<int>(100, a).reset();
    faults::reserve(&a);
    std::thread([] { ferry::trim(); }).join();
    std::vector<std::string> trespasses = faults::trespasses();
    std::erase(trespasses, "synchronize_event in trim"); // it may wait
    CHECK(trespasses == std::vector<std::string>());
    CHECK(faults::memory_outstanding() == 0);
}

TEST_CASE("a host function on one stream makes no upload on another wait") {
    const ferry::stream a;
    const ferry::stream b;
    ferry::device_span<int> d(100);
    const hold first(a);
    const hold second(b);
    a.enqueue([] {});
    ferry::copy(d, counting(100), b);
    CHECK_FALSE(b.done());
}

TEST_CASE("synchronize waits for no other stream's deferred frees") {
    struct slow : std::allocator<int> {
        std::shared_future<void> may_free;
        void deallocate(int* p, std::size_t count) {
            may_free.wait_for(20s);
            allocator::deallocate(p, count);
        }
    };
    const ferry::stream a = free_stream();
    const ferry::stream b = free_stream();
    std::promise<void> go;
    a.enqueue([x = ferry::host_span<int, slow>(1, slow{{}, go.get_future().share()})] {});
    a.record().synchronize();
    const auto marker = std::make_shared<int>();
    b.enqueue([marker] {});
    auto synchronized = std::async(std::launch::async, [&] { b.synchronize(); });
    CHECK(synchronized.wait_for(10s) == std::future_status::ready);
    CHECK(marker.use_count() == 1);
    go.set_value();
    a.synchronize();
}

TEST_CASE("when scratch memory runs out, copies go on without it") {
    if (!in_own_process()) return;
    faults::install();
    std::vector<int> values = counting(MiB);
    const auto guard = ferry::pin(std::span(values).last(1000)); // which the driver alone refuses
    ferry::device_span<int> d(MiB);
    ferry::device_span<int> e(1000);
    std::vector<int> back(1000);
    ferry::batch b;
    for (int i = 0; i < 1000; ++i)
        b.add(e.subspan(i, 1), std::span(values).subspan(i, 1))
            .add(std::span(back).subspan(i, 1), d.subspan(i, 1));
    faults::fail_always("allocate", faults::kind::out_of_memory);
    faults::fail_always("register_host", faults::kind::out_of_memory);
    ferry::copy(d, values);
    ferry::copy(b);
    CHECK(contents(d) == values);
    CHECK(contents(e) == counting(1000));
    CHECK(back == counting(1000));
}

TEST_CASE("one thread pins and unpins a const vector while another copies it") {
    const std::vector<int> values = counting(20'000);
    std::atomic<int> pins = 0;
    const std::jthread pinning([&](const std::stop_token& over) {
        for (; !over.stop_requested(); ++pins) {
            const auto guard = ferry::pin(std::span(values).subspan(pins % 3 * std::size_t{5000}));
            std::this_thread::yield();
        }
    });
    const ferry::stream s = free_stream();
    ferry::device_span<int> d(values.size(), s);
    ferry::batch halves;
    halves.add(d.first(10'000), std::span(values).first(10'000))
        .add(d.last(10'000), std::span(values).last(10'000));
    for (int i = 0; i < 600 || pins < 100; ++i) {
        ferry::fill(d, 0, s);
        i % 3 == 0   ? ferry::copy(d, values)
        : i % 3 == 1 ? ferry::copy(d, values, s)
                     : ferry::copy(halves, s);
        REQUIRE(contents(d) == values);
    }
}

TEST_CASE("a guard is dropped only after another thread's copy of its pages") {
    if (!in_own_process()) return;
    faults::install();
    const std::vector<int> values = counting(1000);
    ferry::device_span<int> d(values.size());
    auto guard = ferry::pin(values);
    std::jthread dropping;
    faults::before_next("copy", [&] {
        dropping = std::jthread([&] { guard.reset(); });
        std::this_thread::sleep_for(100ms);
        CHECK(faults::calls("unregister_host") == 0);
    });
    ferry::copy(d, values);
    dropping.join();
    CHECK(faults::calls("unregister_host") == 1);
    CHECK(contents(d) == values);
}
