// Why a small copy costs more through ferry: each case is timed beside the bare driver call, and
// then beside that call together with the one that a safety rule needs.

#include "baselines.hpp"

#include "harness.hpp"

namespace {

constexpr std::size_t size = 4 * KiB;
constexpr std::size_t calls = 100;

/// One thread's stream and memory.
struct lane {
    lane() { cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming)); }
    lane(const lane&) = delete;
    lane& operator=(const lane&) = delete;
    ~lane() { cudaEventDestroy(event); }

    ferry::stream s;
    cudaStream_t raw = s;
    cudaEvent_t event = nullptr;
    bytes plain = noise(size);
    pinned_bytes locked{size};
    device_bytes gpu{size};
    std::byte* locked_address = locked.data();
};

using step = std::function<void(lane&)>;

void look_up(lane& l) {
    cudaPointerAttributes found{};
    cuda(cudaPointerGetAttributes(&found, l.plain.data()));
}
void record(lane& l) { cuda(cudaEventRecord(l.event, l.raw)); }
void upload_plain(lane& l) {
    cuda(cudaMemcpyAsync(l.gpu.data(), l.plain.data(), size, cudaMemcpyDefault, l.raw));
}
void download_pinned(lane& l) {
    cuda(cudaMemcpyAsync(l.locked_address, l.gpu.data(), size, cudaMemcpyDefault, l.raw));
}

/// One thread only queues its copies. Several wait for each, as in the random jobs.
timing repeated(std::span<lane> lanes, const step& ours, const step& theirs) {
    const auto on_all = [&](const step& once) {
        std::vector<action> each;
        for (lane& l : lanes) {
            const action call = [&] { once(l); };
            each.push_back(lanes.size() == 1 ? call : queued(1, l.raw, call));
        }
        return together(each, calls);
    };
    return compare(on_all(ours), on_all(theirs), 0.2, [&] {
        for (const lane& l : lanes) l.s.synchronize();
    });
}

/// To keep the stream's order, the driver's batch first asks whether the stream is idle, and ferry
/// asks afterwards. The answer takes longer once a kernel has run on another stream.
void short_batch(results& out, lane& l) {
    constexpr std::size_t entries = 2;
    constexpr std::size_t each = 40;
    ferry::batch b;
    copy_list list;
    for (std::size_t at = 0; at < size; at += size / entries) {
        b.add(l.gpu.subspan(at, each), l.locked.subspan(at, each));
        list.dsts.push_back(l.gpu.data() + at);
        list.srcs.push_back(l.locked_address + at);
        list.sizes.push_back(each);
    }
    const auto beside = [&](cudaMemcpySrcAccessOrder order) {
        return compare(queued(1, l.raw, [&] { ferry::copy(b, l.s); }),
                       queued(1, l.raw, [&] { cuda(by_driver_batch(list, l.raw, order)); }), 0.1);
    };
    const auto explain = [&](const std::string& name) {
        out.time(name, beside(cudaMemcpySrcAccessOrderAny));
        out.time(name + ", beside one in order", beside(cudaMemcpySrcAccessOrderStream));
    };
    device_bytes large(32 * MiB, ferry::no_init); // so that a kernel fills it
    cuda(cudaDeviceSynchronize());
    explain("2 pinned uploads");
    ferry::fill(large, std::byte{1});
    explain("2 pinned uploads after a kernel");
}

} // namespace

void causes(results& out) {
    for (const std::size_t threads : {1, 8}) {
        std::vector<lane> lanes(threads);
        const auto explain = [&](const std::string& what, const step& ours, const step& bare,
                                 const char* beside, const step& extra) {
            const std::string name = (threads == 1 ? "queueing " : "8 threads, ") + what;
            out.time(name, repeated(lanes, ours, bare), calls);
            out.time(name + beside, repeated(lanes, ours, [&](lane& l) { bare(l), extra(l); }),
                     calls);
        };
        explain(
            "plain to device", [](lane& l) { ferry::copy(l.gpu, l.plain, l.s); }, upload_plain,
            ", beside copy and lookup", look_up);
        explain(
            "device to pinned", [](lane& l) { ferry::copy(l.locked, l.gpu, l.s); }, download_pinned,
            ", beside copy and event", record);
        explain(
            "on a raw stream", [](lane& l) { ferry::copy(l.locked, l.gpu, l.raw); },
            download_pinned, ", beside copy and event", record);
    }

    lane l;
    short_batch(out, l);
    const action build = [&] {
        ferry::batch b;
        for (std::size_t i = 0; i < calls; ++i)
            b.add(l.gpu.subspan(i, 1), std::span(l.plain).subspan(i, 1));
    };
    out.time("adding plain memory to a batch, beside a lookup",
             compare(build, together({[&] { look_up(l); }}, calls), 0.1), calls);
}
