// Copies as a program makes them: from cold memory, and beside its own threads and kernels.

#include <chrono>
#include <ctime>

#include "batches.hpp"
#include "conditions.hpp"

namespace {

/// A vector's way to the device or back, by ferry and by the driver, each until it is complete.
struct plain_copy {
    plain_copy(std::size_t size, bool upload)
        : name(size_text(size) + (upload ? " up" : " down")), up(upload), plain(noise(size)) {}
    plain_copy(plain_copy&&) = delete;

    void by_driver(void* host) {
        void* const device = d.data();
        cuda(cudaMemcpyAsync(up ? device : host, up ? host : device, d.size(), cudaMemcpyDefault,
                             s));
        cuda(cudaStreamSynchronize(s));
    }
    void check() {
        up ? ferry::fill(d, std::byte{0}) : ferry::fill(plain, std::byte{0});
        ours();
        expect_equal(d, plain, name);
    }

    std::string name;
    bool up;
    bytes plain;
    ferry::stream s;
    device_bytes d = ferry::to_device(plain);
    action ours = [this] {
        up ? (ferry::copy(d, plain, s), s.synchronize()) : ferry::copy(plain, d, s);
    };
    action theirs = [this] { by_driver(plain.data()); };
    action cool = [this] { evict(plain.data(), plain.size()), other_work(); };
};

void each_way(std::initializer_list<std::size_t> sizes,
              const std::function<void(plain_copy&)>& use) {
    for (const bool up : {true, false}) {
        for (const std::size_t size : sizes) {
            plain_copy one(size, up);
            use(one);
            one.check();
        }
    }
}

/// The mean over many cold runs, of all threads, with what helpers spend after the copy is done.
double cpu_seconds(const action& work, const action& cool) {
    const auto now = [](clockid_t clock) {
        timespec time{};
        clock_gettime(clock, &time);
        return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
    };
    double total = -now(CLOCK_PROCESS_CPUTIME_ID);
    double runs = 0;
    for (const double end = now(CLOCK_MONOTONIC) + 0.8; now(CLOCK_MONOTONIC) < end; ++runs) {
        total += now(CLOCK_THREAD_CPUTIME_ID);
        cool();
        total -= now(CLOCK_THREAD_CPUTIME_ID);
        work();
    }
    return (total + now(CLOCK_PROCESS_CPUTIME_ID)) / runs;
}

void strided(results& out, const std::string& name, auto dst, auto src) {
    const ferry::stream s({.non_blocking = true});
    const auto by_driver = [&] {
        cuda(cudaMemcpy2DAsync(dst.data(), dst.stride(0), src.data(), src.stride(0), src.extent(1),
                               src.extent(0), cudaMemcpyDefault, s));
    };
    out.time(name, compare(queued(1, s, [&] { ferry::copy(dst, src, s); }), queued(1, s, by_driver),
                           0.1));
}

} // namespace

void cold(results& out) {
    each_way({64 * KiB, 256 * KiB, 512 * KiB, MiB, 2 * MiB, 6 * MiB, 24 * MiB, 96 * MiB},
             [&](plain_copy& one) {
                 const std::size_t size = one.plain.size();
                 const timing t = compare(one.ours, one.theirs, 0.4, one.cool);
                 out.rate(one.name, t, size);
                 if (size < 24 * MiB) return;
                 const raw_memory locked = raw_pinned(size);
                 out.rate(one.name + ", beside a copy of pinned memory",
                          {t.ferry, median_seconds([&] { one.by_driver(locked.get()); }, 15)},
                          size);
             });
}

void cpu(results& out) {
    each_way({2 * MiB, 6 * MiB, 24 * MiB, 96 * MiB}, [&](plain_copy& one) {
        one.ours();
        out.time(one.name + ", CPU time",
                 {cpu_seconds(one.ours, one.cool), cpu_seconds(one.theirs, one.cool)});
    });
}

void busy_host(results& out) {
    for (const unsigned spared : {1, 0}) {
        each_way({MiB, 4 * MiB, 64 * MiB}, [&](plain_copy& one) {
            const auto threads = busy_threads(spared);
            out.rate(one.name + (spared == 1 ? ", the other cores busy" : ", all cores busy"),
                     compare_means(one.ours, one.theirs, 0.8, one.cool), one.plain.size());
        });
    }
}

void busy_gpu(results& out) {
    constexpr std::size_t rows = 16'384;
    constexpr std::size_t pitch = 2048;
    bytes plain = noise(256 * MiB);
    device_bytes wide = ferry::to_device(plain);
    device_bytes narrow(4 * MiB);
    pinned_bytes locked(4 * MiB);
    std::vector<device_bytes> spans; // freeing either kind would wait for the device
    std::vector<raw_memory> raws;
    const auto column = [](auto& memory) {
        return ferry::as_grid(memory, {rows, std::size_t{8}}, ferry::pitch_bytes{pitch});
    };
    const auto dense = [](auto& memory) {
        return ferry::as_grid(memory.first(rows * 8), {rows, std::size_t{8}});
    };
    const auto batch_of = [&](std::size_t count, auto& src) {
        std::vector<part> parts;
        for (std::size_t i = 0; i < count; ++i)
            parts.push_back({i * 8 * KiB, i * 8 * KiB, 4 * KiB});
        return beside_best_batch(narrow, src, parts, false, false, 0.1);
    };
    std::jthread kernels = busy_device(20);
    strided(out, "a column, device to pinned", dense(locked), column(wide));
    strided(out, "a column, pinned to device", column(wide), dense(locked));
    strided(out, "a column, plain to device", dense(narrow), column(plain));
    strided(out, "a column, device to plain", column(plain), dense(narrow));
    strided(out, "a column, within the device", dense(narrow), column(wide));
    for (const std::size_t count : {4, 100}) {
        const std::string name = "a batch of " + std::to_string(count) + " x 4 KiB from ";
        out.time(name + "pinned", batch_of(count, locked));
        out.time(name + "device", batch_of(count, wide));
    }
    const ferry::stream s({.non_blocking = true});
    const auto zeroed_by_driver = [&] {
        cuda(cudaMemsetAsync(raws.emplace_back(raw_device(4 * KiB)).get(), 0, 4 * KiB, s));
    };
    out.time("a zeroed span with no stream",
             compare([&] { spans.emplace_back(4 * KiB); }, queued(1, s, zeroed_by_driver), 0.1));

    kernels = {};
    kernels = busy_device(5, true);
    const action ours = [&] { ferry::copy(wide, plain); };
    const action theirs = [&] {
        cuda(cudaMemcpy(wide.data(), plain.data(), plain.size(), cudaMemcpyDefault));
    };
    const std::string name = "256 MiB up with no stream, beside 5 ms kernels";
    out.time(name, compare(ours, theirs));
    out.time(name + ", CPU time", {cpu_seconds(ours, [] {}), cpu_seconds(theirs, [] {})});
}
