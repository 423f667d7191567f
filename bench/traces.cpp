// Traces of allocations, replayed on ferry, on the driver's pool and on PyTorch's allocator.

#include <dlfcn.h>

#include <atomic>
#include <cmath>
#include <fstream>

#include "harness.hpp"

namespace {

/// Frees the block in a slot, and then makes one of that size there, unless it is 0.
struct step {
    std::size_t slot;
    std::size_t size;
};

struct trace {
    std::string name;
    std::vector<step> steps;

    [[nodiscard]] std::size_t slots() const {
        return std::ranges::max(steps, {}, &step::slot).slot + 1;
    }
};

/// Each step replaces a random live block with one of log-uniform size.
trace log_uniform(std::size_t live, int min_bits, int max_bits, unsigned seed = traces.seed) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<double> exponent(min_bits, max_bits);
    trace made{std::to_string(live) + " live, " + size_text(std::size_t{1} << min_bits) + " to " +
                   size_text(std::size_t{1} << max_bits),
               std::vector<step>(400'000)};
    for (step& next : made.steps)
        next = {random() % live, static_cast<std::size_t>(std::exp2(exponent(random)))};
    return made;
}

trace small_blocks(unsigned seed = traces.seed) { return log_uniform(1000, 8, 22, seed); }
trace tensors() { return log_uniform(200, 12, 29); }
trace large_blocks() { return log_uniform(16, 26, 31); }

/// Sixteen blocks grow from 1 MiB to 700, and a small one stays from each step. It is short, since
/// PyTorch keeps all that it has outgrown.
trace drifting() {
    constexpr std::size_t n = 160;
    std::mt19937 random(traces.seed);
    trace made{"16 live, drifting to 700 MiB", {}};
    for (std::size_t i = 0; i < n; ++i) {
        made.steps.push_back({random() % 16, MiB + 699 * MiB / n * i * (90 + random() % 11) / 100});
        made.steps.push_back({16 + i, 1000});
    }
    return made;
}

trace recorded() {
    std::ifstream file(traces.pytorch + "/trace.txt");
    trace made{"a transformer's training", {}};
    for (step next{}; file >> next.slot >> next.size;) made.steps.push_back(next);
    if (made.steps.empty()) throw skipped("it needs --pytorch, with a trace.txt");
    return made;
}

// The three allocators.

struct with_ferry {
    ferry::stream s;
    std::vector<device_bytes> live;

    explicit with_ferry(std::size_t slots) : live(slots) {}
    void take(const step& next) {
        live[next.slot].reset();
        if (next.size != 0) live[next.slot] = device_bytes(next.size, ferry::no_init, s);
    }
};

template <class Allocator> struct with_pointers : Allocator {
    std::vector<void*> live;

    template <class... Rest>
    explicit with_pointers(std::size_t slots, Rest&... rest) : Allocator{rest...}, live(slots) {}
    with_pointers(with_pointers&&) = delete;
    ~with_pointers() {
        for (std::size_t slot = 0; slot < live.size(); ++slot) take({slot, 0});
    }
    void take(const step& next) {
        if (live[next.slot] != nullptr) this->free(live[next.slot]);
        live[next.slot] = next.size != 0 ? this->allocate(next.size) : nullptr;
    }
};

struct driver {
    const driver_pool& pool;
    ferry::stream own = {};
    cudaStream_t s = own;

    [[nodiscard]] void* allocate(std::size_t size) const { return pool.allocate(size, s); }
    void free(void* memory) const { cuda(cudaFreeAsync(memory, s)); }
};

template <class Function> Function* from_pytorch(const char* name) {
    static void* const library = dlopen((traces.pytorch + "/allocator.so").c_str(), RTLD_NOW);
    if (library == nullptr) throw std::runtime_error(dlerror()); // NOLINT(concurrency-mt-unsafe)
    return reinterpret_cast<Function*>(dlsym(library, name));
}

struct pytorch {
    void* (*allocate)(std::size_t) = from_pytorch<void*(std::size_t)>("pytorch_allocate");
    void (*free)(void*) = from_pytorch<void(void*)>("pytorch_free");

    static void reset() { from_pytorch<void()>("pytorch_reset")(); }
};

/// Replays a trace round and round.
template <class Allocator> class player {
public:
    template <class... Rest>
    explicit player(const trace& of, Rest&... rest)
        : steps_(of.steps), allocator_(of.slots(), rest...) {}

    void run(std::size_t steps) {
        for (; steps != 0; --steps, at_ = at_ + 1 == steps_.size() ? 0 : at_ + 1)
            allocator_.take(steps_[at_]);
    }

    /// The mean time of a step, with the rare slow ones, in the middle one of three runs.
    double mean_seconds(std::size_t steps) {
        return median_seconds([&] { run(steps); }, 3) / static_cast<double>(steps);
    }

private:
    const std::vector<step>& steps_;
    std::size_t at_ = 0;
    Allocator allocator_;
};

// One allocator at a time, since three might not fit on the device.

void time_trace(results& out, const trace& steps) {
    constexpr std::size_t run = 100'000;
    std::size_t calls = 0;
    const double ours = [&] {
        player<with_ferry> one(steps);
        one.run(run);
        calls = pool_calls();
        const double mean = one.mean_seconds(run);
        calls = pool_calls() - calls;
        return mean;
    }();
    ferry::trim();
    if (!traces.pytorch.empty()) {
        pytorch::reset();
        {
            player<with_pointers<pytorch>> one(steps);
            one.run(run);
            out.time(steps.name + ", beside PyTorch", {ours, one.mean_seconds(run)});
        }
        pytorch::reset();
    }
    const driver_pool pool;
    player<with_pointers<driver>> one(steps, pool);
    const std::size_t few = std::min<std::size_t>(steps.steps.size(), 2000);
    one.run(few);
    out.time(steps.name + ", beside the driver (" + std::to_string(calls) + " calls)",
             {ours, one.mean_seconds(few)});
}

} // namespace

void alloc_small(results& out) { time_trace(out, small_blocks()); }
void alloc_tensors(results& out) { time_trace(out, tensors()); }
void alloc_large(results& out) { time_trace(out, large_blocks()); }
void alloc_replay(results& out) { time_trace(out, recorded()); }

void footprint(results& out) {
    std::vector all{small_blocks(), tensors(), large_blocks(), drifting()};
    if (!traces.pytorch.empty()) all.push_back(recorded());
    for (const trace& steps : all) {
        ferry::trim();
        ferry::reset_peaks(ferry::space::device);
        player<with_ferry>(steps).run(steps.steps.size());
        ferry::trim();
        const ferry::memory_stats ours = ferry::stats(ferry::space::device);
        const auto over_live = [&](std::size_t held) {
            return static_cast<double>(held) / static_cast<double>(ours.peak_in_use);
        };
        std::size_t theirs = ours.peak_in_use;
        if (!traces.pytorch.empty()) {
            pytorch::reset();
            player<with_pointers<pytorch>>(steps).run(steps.steps.size());
            theirs = from_pytorch<std::size_t()>("pytorch_peak_reserved")();
            pytorch::reset();
        }
        out.figure(steps.name + (traces.pytorch.empty() ? ", beside no waste" : ", beside PyTorch"),
                   {over_live(ours.peak_reserved), over_live(theirs)}, "x live");
    }
}

/// The time of one step, as one of the threads sees it.
void alloc_threads(results& out) {
    constexpr unsigned threads = 8;
    const driver_pool pool;
    std::vector<trace> all;
    for (unsigned i = 0; i < threads; ++i) all.push_back(small_blocks(traces.seed * threads + i));
    const auto slowest_mean = [&]<class Allocator>(std::size_t steps, auto&... rest) {
        std::vector<action> each;
        for (const trace& own : all)
            each.emplace_back([one = std::make_shared<player<Allocator>>(own, rest...), steps] {
                one->run(steps);
            });
        const action run = together(each, 1);
        run();
        double slowest = 0;
        for (int i = 0; i < 3; ++i) slowest = std::max(slowest, median_seconds(run, 1));
        return slowest / static_cast<double>(steps);
    };
    const double ours = slowest_mean.operator()<with_ferry>(200'000);
    out.time("8 x " + all[0].name + ", the slowest of three runs",
             {ours, slowest_mean.operator()<with_pointers<driver>>(3000, pool)});
}

/// One thread makes blocks on its stream. Another orders its own stream after each, as a use of it
/// must, and drops it.
void alloc_handoff(results& out) {
    constexpr std::size_t steps = 20'000;
    constexpr std::size_t ring = 64;
    const trace sizes = small_blocks();
    const auto hand_over = [&](auto make, auto use) {
        return [=, &sizes] {
            std::atomic<std::size_t> made = 0;
            std::atomic<std::size_t> used = 0;
            const std::jthread user([&] {
                for (std::size_t i = 0; i < steps; used = ++i) {
                    while (made == i) std::this_thread::yield();
                    use(i % ring);
                }
            });
            for (std::size_t i = 0; i < steps; made = ++i) {
                while (i - used == ring) std::this_thread::yield();
                make(i % ring, sizes.steps[i].size);
            }
        };
    };
    const ferry::stream maker({.non_blocking = true});
    const ferry::stream user({.non_blocking = true});
    std::vector<device_bytes> spans(ring);
    const action ours =
        hand_over([&](std::size_t i,
                      std::size_t size) { spans[i] = device_bytes(size, ferry::no_init, maker); },
                  [&](std::size_t i) {
                      spans[i].on(user);
                      spans[i].reset();
                  });

    const driver_pool pool;
    std::vector<void*> blocks(ring);
    std::vector<cudaEvent_t> allocated(ring);
    for (cudaEvent_t& one : allocated) cuda(cudaEventCreateWithFlags(&one, cudaEventDisableTiming));
    const action theirs = hand_over(
        [&, s = maker.native()](std::size_t i, std::size_t size) {
            blocks[i] = pool.allocate(size, s);
            cuda(cudaEventRecord(allocated[i], s));
        },
        [&, s = user.native()](std::size_t i) {
            cuda(cudaStreamWaitEvent(s, allocated[i]));
            cuda(cudaFreeAsync(blocks[i], s));
        });
    out.time("256 B to 4 MiB, from one thread to another",
             compare(ours, theirs, 0.4, [&] { user.synchronize(); }), steps);
    for (cudaEvent_t one : allocated) cuda(cudaEventDestroy(one));
}
