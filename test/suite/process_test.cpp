// Start-up, settings, exit and fork.

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("process");

namespace {

ferry::stream* global_stream() {
    static ferry::stream s;
    return &s;
}
ferry::device_span<int> global_device;
ferry::device_span<int> global_pooled;
ferry::pinned_span<int> global_pinned;
ferry::host_span<int> global_host;

/// Made before `main`, but only in the process that tests that.
struct early_globals {
    ferry::stream s;
    ferry::device_span<double> filled{1000, 1.5}; // which takes one of ferry's kernels
    ferry::device_span<int> pooled{1000, s};
    std::vector<int, ferry::pinned_allocator<int>> pinned{1, 2, 3};
};
const auto early =
    setting("FERRY_TEST_EARLY", 0) != 0 ? std::make_unique<early_globals>() : nullptr;

bool is_mapped(const std::string& library) {
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        if (line.find(library) != std::string::npos) return true;
    }
    return false;
}

} // namespace

TEST_CASE("global spans assigned in main are destroyed in silence") {
    if (!in_own_process()) return;
    global_device = ferry::to_device(counting(4 * MiB));
    global_pooled = global_device.clone(*global_stream());
    global_pinned = ferry::pinned_span<int>(4 * MiB, *global_stream());
    ferry::copy(global_pinned, global_pooled, *global_stream());
    global_host = ferry::to_host(global_device);
    CHECK(global_host[0] == 1);
}

TEST_CASE("a stream, spans and a pinned vector work before main") {
    if (!in_own_process({"FERRY_TEST_EARLY=1"})) return;
    REQUIRE(early != nullptr);
    CHECK(early->filled.read(999, early->s) == 1.5);
    CHECK(all_equal(contents(early->pooled), 0));
    CHECK(ferry::is_pinned(early->pinned));
}

TEST_CASE("a signal handler may call exit during a large copy" * doctest::skip(under_sanitizer())) {
    if (!in_own_process()) return;
    static const auto* const values = new std::vector<int>(64 * MiB, 1);
    global_pooled = ferry::to_device(*values, *global_stream());
    global_device = global_pooled.clone();
    static std::atomic<std::size_t> copies = 0;
    // NOLINTNEXTLINE(bugprone-signal-handler, concurrency-mt-unsafe): as programs do
    (void)std::signal(SIGUSR1, [](int) { std::exit(copies == 0 ? 0 : 1); });
    faults::install();
    // Once the copy threads are at work. A thread that took the signal would have to be this one.
    faults::before_next("query_event", [] { kill(getpid(), SIGUSR1); });
    faults::before_next("destroy_stream", [] { _exit(2); }); // the driver may hold its lock
    ferry::copy(ferry::as_grid(global_device, {32 * MiB}, {2}), std::span(*values).first(32 * MiB),
                *global_stream());
    ++copies;
    FAIL("the signal did not end the process");
}

TEST_CASE("a plugin that links ferry can be loaded and unloaded again and again" *
          doctest::skip(!has_extensions() || !FERRY_HAS_PLUGIN)) {
    if (!in_own_process()) return;
    // The program keeps the device open, so that nothing goes back merely because it closes.
    const ferry::device_span<int> own(1);
    const auto path =
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("libferry-test-plugin.so");
    struct usage {
        std::size_t resident_kib = process_status("VmRSS");
        std::size_t threads = process_status("Threads");
        std::size_t device_free = free_device_memory();
    };
    std::vector<usage> after;
    for (int round = 0; round < 6; ++round) {
        void* const plugin = dlopen(path.c_str(), RTLD_NOW);
        REQUIRE_MESSAGE(plugin != nullptr, std::string(dlerror())); // NOLINT(concurrency-mt-unsafe)
        CHECK(reinterpret_cast<bool (*)()>(dlsym(plugin, "use_ferry"))());
        dlclose(plugin);
        REQUIRE_FALSE(is_mapped("ferry-test-plugin"));
        std::this_thread::sleep_for(30ms); // a thread that was left behind would crash now
        after.emplace_back();
    }
    if (!under_sanitizer() && !is_emulated())
        CHECK(after.back().resident_kib <= after[1].resident_kib + 8 * KiB);
    CHECK(after.back().threads <= after[1].threads);
    CHECK(after.back().device_free + 8 * MiB >= after[1].device_free);
}

TEST_CASE("a forked child gets a clear error and exits, and its parent goes on" *
          doctest::skip(under_sanitizer() || is_emulated())) {
    if (!in_own_process()) return;
    const std::vector<int> values = counting(4 * MiB);
    global_device = ferry::to_device(values, *global_stream());
    global_pinned = ferry::pinned_span<int>(4 * MiB, 1);
    const pid_t child = fork();
    if (child == 0) {
        const std::string message =
            refusal(ferry::errc::misuse, [] { return ferry::device_span<int>(1); });
        const bool host_works = std::ranges::equal(ferry::to_host(values), values);
        global_device.reset();
        std::exit(message.find("forked") != std::string::npos && host_works ? 0 : 1); // NOLINT
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
    global_pinned[0] = 2;
    CHECK(ferry::to_device(global_pinned).read(0) == 2);
    CHECK(contents(global_device) == values);
}

TEST_CASE("plain host spans need no driver") {
    if (!in_own_process()) return;
    ferry::host_span<int> x(4 * MiB, 1);
    x.resize(5 * MiB, 1);
    CHECK(all_equal(ferry::to_host(x), 1));
    CHECK(in_use(ferry::space::device) == 0);
    CHECK_FALSE(is_mapped("libcuda.so"));
    CHECK_NOTHROW(ferry::use_backend(" CPU "));
    CHECK(ferry::backend_name() == "cpu");
}

TEST_CASE("copy threads start on first need, and sleep when idle" *
          doctest::skip(usable_threads() < 2)) {
    if (!in_own_process()) return;
    const std::size_t before = process_status("Threads");
    ferry::host_span<int> x(8 * MiB, ferry::no_init);
    ferry::fill(x.first(100), 1);
    CHECK(process_status("Threads") == before);
    ferry::fill(x, 1);
    CHECK(copy_threads() >= 1);
    std::this_thread::sleep_for(50ms);
    const std::clock_t used = std::clock();
    std::this_thread::sleep_for(200ms);
    CHECK(std::clock() - used < CLOCKS_PER_SEC / 20);
}

TEST_CASE("a process bound to one core starts no copy threads") {
    if (!in_own_process()) return;
    bind_to_one_core();
    const std::size_t before = process_status("Threads");
    CHECK(all_equal(ferry::to_host(ferry::host_span<int>(8 * MiB, 1)), 1));
    CHECK(process_status("Threads") == before);
}

TEST_CASE("with no GPU the GPU back end throws, and names the way out" *
          doctest::skip(std::string(FERRY_BUILT_BACKEND) != "cuda")) {
    if (!in_own_process({"FERRY_BACKEND=cuda", "CUDA_VISIBLE_DEVICES="})) return;
    CHECK_FALSE(ferry::gpu_available());
    CHECK_REFUSED(no_device, "FERRY_BACKEND=cpu", ferry::device_span<int>(1));
    CHECK_REFUSED(no_device, "process_test.cpp", ferry::stream());
    ferry::use_backend("cpu");
    CHECK(ferry::to_device({5}).read(0) == 5);
    CHECK_REFUSED(misuse, "already in use", ferry::use_backend("cuda"));
}

TEST_CASE("settings are read as people type them") {
    if (!in_own_process({"FERRY_BACKEND= \"Cpu\" ", "FERRY_CPU_DEVICES= 3",
                         "FERRY_CPU_MEMORY=1.5 MiB", "FERRY_CHECK=Off",
                         "FERRY_SYNC=", "FERRY_PROFILE=no\r"})) {
        return;
    }
    CHECK(ferry::device_count() == 3);
    CHECK_NOTHROW(ferry::device_span<char>(1536 * KiB));
    CHECK_THROWS_AS(ferry::device_span<char>(1536 * KiB + 1), ferry::out_of_memory);
}

TEST_CASE("a bad setting is an error that lists the good values") {
    if (!in_own_process()) return;
    const auto with = [](const char* name, const char* value) {
        setenv(name, value, 1); // NOLINT(concurrency-mt-unsafe)
        const std::string message = refusal(ferry::errc::misuse, [] { return ferry::stream(); });
        unsetenv(name); // NOLINT(concurrency-mt-unsafe)
        return message;
    };
    CHECK_SAYS(with("FERRY_CHECK", "2"), "FERRY_CHECK is \"2\". Use 1, on, true or yes; or 0");
    CHECK_SAYS(with("FERRY_BACKEND", "metal"), "cpu: this build has no other");
    for (const char* bad : {"0", "-1", "two", "1.5", "65"})
        CHECK_SAYS(with("FERRY_CPU_DEVICES", bad), "from 1 to 64");
    for (const char* bad : {"0", "lots", "1,5G", "-1M", "nan", "1e30"})
        CHECK_SAYS(with("FERRY_CPU_MEMORY", bad), "512M");
}

TEST_CASE("a forked child's vectors may lie where its parent's pinned memory was" *
          doctest::skip(under_sanitizer() || is_emulated() || !has_extensions())) {
    if (!in_own_process()) return;
    global_pinned = ferry::pinned_span<int>(16 * MiB);
    int* const hole = global_pinned.data();
    const pid_t child = fork();
    if (child == 0) {
        const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
        if (mmap(hole, 4 * KiB, PROT_READ | PROT_WRITE, flags, -1, 0) != hole) _exit(2);
        ferry::fill(std::span(hole, KiB), 3);
        _exit(all_equal(ferry::to_host(std::span(hole, KiB)), 3) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
}

TEST_CASE("a host function that runs out of memory gets the error" *
          doctest::skip(under_sanitizer() || is_emulated())) {
    if (!in_own_process()) return;
    const ferry::stream s;
    (void)ferry::device_span<int>(100, s);
    s.enqueue([] {
        rlimit usual{};
        getrlimit(RLIMIT_AS, &usual);
        const rlimit tight{process_status("VmSize") * KiB + 128 * MiB, usual.rlim_max};
        const std::shared_ptr<void> restore(nullptr, [&](void*) { setrlimit(RLIMIT_AS, &usual); });
        setrlimit(RLIMIT_AS, &tight);
        const ferry::host_span<char> too_much(512 * MiB, ferry::no_init);
    });
    CHECK_THROWS_AS(s.synchronize(), ferry::out_of_memory);
}

TEST_CASE("a bad setting does not wait for a destructor to show") {
    if (!in_own_process({"FERRY_CHECK=2"})) return;
    ferry::host_span<int> x;
    CHECK_REFUSED(misuse, "FERRY_CHECK", x.label("x"));
}
