// Why a small copy costs more through ferry: each case is timed beside the bare driver call, and
// then beside that call together with the one that a safety rule needs.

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

/// The time for which the host is in one call.
timing queueing(std::span<lane> lanes, const step& ours, const step& theirs) {
    const auto on_all = [&](const step& once) {
        std::vector<action> each;
        for (lane& l : lanes) each.emplace_back([&] { once(l); });
        return together(each, calls);
    };
    return compare(on_all(ours), on_all(theirs), 0.2, [&] {
        for (const lane& l : lanes) l.s.synchronize();
    });
}

} // namespace

void causes(results& out) {
    for (const std::size_t threads : {1, 8}) {
        std::vector<lane> lanes(threads);
        const auto explain = [&](const std::string& what, const step& ours, const step& bare,
                                 const char* beside, const step& extra) {
            const std::string name = (threads == 1 ? "" : "8 threads, ") + what;
            out.time(name, queueing(lanes, ours, bare), calls);
            out.time(name + beside, queueing(lanes, ours, [&](lane& l) { bare(l), extra(l); }),
                     calls);
        };
        explain(
            "plain to device", [](lane& l) { ferry::copy(l.gpu, l.plain, l.s); }, upload_plain,
            ", beside copy and lookup", look_up);
        explain(
            "device to pinned", [](lane& l) { ferry::copy(l.locked, l.gpu, l.s); }, download_pinned,
            ", beside copy and event", record);
        explain(
            "the same on a raw stream", [](lane& l) { ferry::copy(l.locked, l.gpu, l.raw); },
            download_pinned, ", beside copy and event", record);
    }

    lane l;
    const action build = [&] {
        ferry::batch b;
        for (std::size_t i = 0; i < calls; ++i)
            b.add(l.gpu.subspan(i, 1), std::span(l.plain).subspan(i, 1));
    };
    out.time("adding plain memory to a batch, beside a lookup",
             compare(build, together({[&] { look_up(l); }}, calls), 0.1), calls);
}
