// ferry beside a user's own calls to the CUDA runtime.

#include <cuda_runtime_api.h>

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("cuda" * doctest::skip(!on_cuda()));

namespace {

struct raw_stream {
    raw_stream() {
        REQUIRE(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking) == cudaSuccess);
    }
    raw_stream(const raw_stream&) = delete;
    raw_stream& operator=(const raw_stream&) = delete;
    ~raw_stream() { cudaStreamDestroy(handle); }

    cudaStream_t handle = nullptr;
};

} // namespace

TEST_CASE("a raw stream is used only during the call") {
    const ferry::stream a = free_stream();
    ferry::pinned_span<int> out(100);
    auto x = ferry::device_span<int>(100, 1, a);
    std::optional<hold> held;
    {
        const raw_stream raw;
        held.emplace(ferry::stream::borrow(raw.handle));
        ferry::copy(out, x, raw.handle);
    }
    x.reset();
    const ferry::device_span<int> next(100, 2, a);
    a.synchronize();
    held->release_soon();
    CHECK(all_equal(out, 1));
}

TEST_CASE("a span made for a raw stream has no stream, and others come after its contents") {
    const ferry::stream other = free_stream();
    const ferry::pinned_span<int> source(100, 5);
    ferry::pinned_span<int> out(200);
    ferry::device_span<int> made;
    ferry::device_span<int> twin;
    std::optional<hold> held;
    {
        const raw_stream raw;
        held.emplace(ferry::stream::borrow(raw.handle));
        made = ferry::to_device(source, raw.handle);
        twin = made.clone(raw.handle);
    }
    ferry::copy(out.first(100), made, other);
    ferry::copy(out.last(100), twin, other);
    held->release_soon();
    CHECK(all_equal(out, 5));
}

TEST_CASE("a borrowed stream protects its spans, and may be destroyed after them") {
    const ferry::stream a = free_stream();
    ferry::pinned_span<int> out(100);
    ferry::device_span<int> x(100, 1, a);
    std::optional<hold> held;
    {
        const raw_stream raw;
        auto own = ferry::device_span<int>(100, 5, ferry::stream::borrow(raw.handle));
        own.resize(1000, 5);
        CHECK(own.read(999) == 5);
        const ferry::stream borrowed = ferry::stream::borrow(raw.handle);
        CHECK(borrowed.native() == raw.handle);
        held.emplace(borrowed);
        launch_copy(out.on(borrowed), x.on(borrowed), borrowed);
    }
    x.reset();
    const ferry::device_span<int> next(100, 2, a);
    a.synchronize();
    held->release_soon();
    CHECK(all_equal(out, 1));
    CHECK_REFUSED(misuse, "per-thread", ferry::stream::borrow(cudaStreamPerThread));
}

TEST_CASE("two threads copy from one pooled span on the per-thread handle") {
    const ferry::stream a = free_stream();
    const ferry::stream gate = free_stream();
    std::array outs{ferry::pinned_span<int>(100), ferry::pinned_span<int>(100)};
    auto x = ferry::device_span<int>(100, 1, a);
    cudaEvent_t open = nullptr;
    cudaEventCreate(&open);
    hold held(gate);
    cudaEventRecord(open, gate);
    std::promise<void> may_end;
    std::promise<void> first_queued;
    std::thread stalled([&] {
        cudaStreamWaitEvent(cudaStreamPerThread, open);
        ferry::copy(outs[0], x, cudaStreamPerThread);
        first_queued.set_value();
        may_end.get_future().wait();
    });
    first_queued.get_future().wait();
    std::thread([&] { ferry::copy(outs[1], x, cudaStreamPerThread); }).join();
    CHECK(all_equal(outs[1], 1));
    x.reset();
    const ferry::device_span<int> next(100, 2, a);
    a.synchronize();
    held.release();
    CHECK(all_equal(outs[0], 1));
    may_end.set_value();
    stalled.join();
    cudaEventDestroy(open);

    const std::vector<int> large = counting(8 * MiB);
    ferry::device_span<int> d(large.size());
    ferry::copy(d, large, cudaStreamPerThread);
    CHECK(contents(d) == large);
}

TEST_CASE("on one core, the driver's copy within the host comes after the default stream") {
    if (!in_own_process()) return;
    bind_to_one_core();
    const ferry::stream s;
    ferry::pinned_span<int> source(MiB);
    std::vector<int> target(MiB);
    const auto view = source.view();
    const auto left_half = [](auto&& flat) {
        return ferry::as_grid(flat, {512, 1024}, ferry::pitch_bytes{8 * KiB});
    };
    behind_default_stream(view, [&] { ferry::copy(target, view, s); });
    CHECK(target.front() == 1);
    behind_default_stream(view, [&] { ferry::copy(left_half(target), left_half(view), s); });
    CHECK(target.front() == 2);
}

TEST_CASE("an upload with no stream has arrived on return, after short work and after long") {
    ferry::device_span<char> ballast(512 * MiB, ferry::no_init);
    std::atomic<int> late = 0;
    const auto upload_and_look = [&] {
        const raw_stream other;
        ferry::device_span<int> d(1);
        ferry::pinned_span<int> seen(1);
        for (int round = 1; round <= 300; ++round) {
            cudaMemsetAsync(ballast.data(), 0, ballast.size() >> round % 12, nullptr);
            ferry::copy(d, std::span(&round, 1));
            cudaMemcpyAsync(seen.data(), d.data(), sizeof(int), cudaMemcpyDefault, other.handle);
            cudaStreamSynchronize(other.handle);
            if (seen[0] != round) ++late;
        }
    };
    upload_and_look();
    CHECK(late == 0);
    {
        const std::jthread second(upload_and_look);
        upload_and_look();
    }
    CHECK(late == 0);
}

TEST_CASE("an upload with no stream reports the fault of a kernel before it") {
    if (!in_own_process()) return;
    const ferry::stream s;
    const std::array value{1};
    ferry::device_span<int> d(1);
    ferry::copy(d, value);
    launch_poke(ferry::device_view<int>(nullptr, 1), 0, s);
    CHECK_REFUSED(device_fault, "illegal", ferry::copy(d, value));
}

TEST_CASE("a copy with no stream prints what kernels have written, as cudaMemcpy does") {
    if (const auto child = rerun()) {
        CHECK_SAYS(child->output, "from a kernel, then the host");
        return;
    }
    const ferry::stream s;
    ferry::device_span<int> d(1);
    ferry::pinned_span<int> p(1);
    ferry::copy(p, d);
    const auto flag = p.view();
    launch_greeting(s);
    launch_poke(flag, 0, s);
    // A wait that tells the driver nothing.
    while (std::atomic_ref(flag[0]) == 0) {
    }
    ferry::copy(d, std::array{1});
    std::puts(", then the host");
}

TEST_CASE("memory from cudaMalloc and its kin is checked and copied") {
    void* device = nullptr;
    void* pinned = nullptr;
    void* managed = nullptr;
    std::size_t pitch = 0;
    cudaMallocPitch(&device, &pitch, 3 * sizeof(int), 2);
    cudaMallocHost(&pinned, 6 * sizeof(int));
    cudaMallocManaged(&managed, 6 * sizeof(int));
    const auto flat = ferry::as_device(static_cast<int*>(device), 2 * pitch / sizeof(int));
    const auto rows = ferry::as_grid(flat, {2, 3}, ferry::pitch_bytes{pitch});
    const auto p = ferry::as_pinned(static_cast<int*>(pinned), 6);
    const auto m = ferry::as_managed(static_cast<int*>(managed), 6);
    ferry::copy(p, counting(6));
    ferry::copy(rows, ferry::as_grid(p, {2, 3}));
    ferry::copy(ferry::as_grid(m, {2, 3}), rows);
    CHECK(m[5] == 6);
    CHECK(ferry::is_pinned(std::span(p)));
    CHECK_REFUSED(wrong_space, "as_device", ferry::to_host(std::span(flat.data(), 1)));
    CHECK_REFUSED(out_of_range, "past the end", ferry::as_device(flat.data(), GiB));
    cudaFree(device);
    cudaFreeHost(pinned);
    cudaFree(managed);
}

TEST_CASE("ferry neither leaves an error for cudaGetLastError nor eats one") {
    if (!in_own_process()) return;
    const ferry::stream s;
    ferry::device_span<int> d(4, s);
    const auto ask_too_much = [&] {
        CHECK_THROWS_AS(ferry::device_span<char>(1ULL << 46), ferry::out_of_memory);
        CHECK_THROWS_AS(ferry::device_span<char>(1ULL << 46, s), ferry::out_of_memory);
    };
    ask_too_much();
    launch_add(d.on(s), 1, s);
    CHECK(cudaGetLastError() == cudaSuccess);
    CHECK(cudaSetDevice(999) == cudaErrorInvalidDevice);
    ask_too_much();
    CHECK(d.read(0) == 1);
    CHECK(cudaGetLastError() == cudaErrorInvalidDevice);
}

TEST_CASE("a kernel faults, and spans unwind") {
    if (!in_own_process()) return;
    const auto work = [] {
        const ferry::stream s;
        ferry::device_span<int> pooled(100, s);
        ferry::pinned_span<int> pinned(2 * MiB);
        const ferry::device_span<int, ferry::growable_allocator<int>> growable(100);
        launch_poke(ferry::device_view<int>(nullptr, 1), 0, s);
        cudaStreamSynchronize(s);
        CHECK_REFUSED(device_fault, "illegal", ferry::device_span<int>(MiB));
        CHECK_REFUSED(device_fault, "illegal", ferry::device_span<int>(MiB, s));
        ferry::copy(pinned.first(100), pooled, s);
        return pinned[0];
    };
    CHECK_REFUSED(device_fault, "faulted", work());
}

TEST_CASE("after cudaDeviceReset no stale pointer is handed out") {
    if (!in_own_process()) return;
    const ferry::stream s;
    const ferry::device_span<int> survivor(100, s);
    const ferry::pinned_span<int> large(2 * MiB);
    ferry::device_span<int>(100, s).reset();
    ferry::pinned_span<int>(100, s).reset();
    REQUIRE(cudaDeviceReset() == cudaSuccess);
    for (int revived = 0; revived < 2; ++revived) {
        CHECK_REFUSED(backend, "cudaDeviceReset", ferry::device_span<int>(100, ferry::no_init, s));
        CHECK_REFUSED(backend, "cudaDeviceReset", ferry::pinned_span<int>(100, ferry::no_init, s));
        CHECK_REFUSED(backend, "cudaDeviceReset", ferry::device_span<int>(100));
        REQUIRE(cudaFree(nullptr) == cudaSuccess);
    }
}

TEST_CASE("cudaMalloc gets 70% of the card after a span of that size is freed") {
    if (!in_own_process()) return;
    std::size_t available = 0;
    std::size_t total = 0;
    cudaMemGetInfo(&available, &total);
    const ferry::stream s;
    ferry::device_span<char>(total / 10 * 7, ferry::no_init, s).reset();
    s.synchronize();
    void* memory = nullptr;
    CHECK(cudaMalloc(&memory, total / 10 * 7) == cudaSuccess);

    cudaMemPool_t standard = nullptr;
    std::uint64_t threshold = 1;
    cudaDeviceGetDefaultMemPool(&standard, 0);
    cudaMemPoolGetAttribute(standard, cudaMemPoolAttrReleaseThreshold, &threshold);
    CHECK(threshold == 0);
}

TEST_CASE("under the checker compute-sanitizer sees a one-element overrun" *
          doctest::skip(!on_cuda() || !has_program("compute-sanitizer"))) {
    if (const auto child = rerun({"FERRY_CHECK=1"}, "compute-sanitizer")) {
        CHECK_SAYS(child->output, "Invalid __global__ write of size 4 bytes");
        CHECK_SAYS(child->output, "1 bytes after the nearest allocation");
        CHECK_SAYS(child->output, "of size 400 bytes");
        return;
    }
    const ferry::stream s;
    ferry::device_span<int> d(100, s);
    launch_poke(ferry::device_view<int>(d.on(s).data(), 101), 100, s);
    cudaStreamSynchronize(s);
}

TEST_CASE("a device pointer in a plain range is refused even in ferry's first call") {
    if (!in_own_process()) return;
    void* memory = nullptr;
    cudaMalloc(&memory, sizeof(int));
    CHECK_REFUSED(wrong_space, "as_device", contents(std::span(static_cast<int*>(memory), 1)));
}
