#include <cmath>
#include <limits>

#include "harness.hpp"

namespace {

/// A pool of the driver's at its best setting: it keeps its memory.
class driver_pool {
public:
    explicit driver_pool(cudaMemLocationType where = cudaMemLocationTypeDevice) {
        cudaMemPoolProps properties{};
        properties.allocType = cudaMemAllocationTypePinned;
        properties.location.type = where;
        cuda(cudaMemPoolCreate(&pool_, &properties));
        std::uint64_t keep = std::numeric_limits<std::uint64_t>::max();
        cuda(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &keep));
    }
    driver_pool(const driver_pool&) = delete;
    driver_pool& operator=(const driver_pool&) = delete;
    ~driver_pool() { cudaMemPoolDestroy(pool_); }

    void* allocate(std::size_t size, cudaStream_t s) const {
        void* memory = nullptr;
        cuda(cudaMallocFromPoolAsync(&memory, size, pool_, s));
        return memory;
    }

private:
    cudaMemPool_t pool_ = nullptr;
};

template <class Span> void make_and_free(results& out, const driver_pool& pool, std::size_t size) {
    constexpr std::size_t times = 1000;
    const ferry::stream s;
    cudaStream_t raw = s;
    out.time(size_text(size),
             compare(
                 [&] {
                     for (std::size_t i = 0; i < times; ++i) Span(size, ferry::no_init, s);
                 },
                 [&] {
                     for (std::size_t i = 0; i < times; ++i)
                         cuda(cudaFreeAsync(pool.allocate(size, raw), raw));
                 },
                 0.3, [&] { s.synchronize(); }),
             times);
}

/// Each step replaces a random live block with a size from 256 B to 4 MiB, log-uniform.
class trace {
public:
    trace(unsigned seed, std::size_t live, const driver_pool& pool)
        : pool_(pool), steps_(400'000), spans_(live), raw_(live) {
        std::mt19937 random(seed);
        std::uniform_real_distribution<double> exponent(8, 22);
        for (step& next : steps_)
            next = {random() % live, static_cast<std::size_t>(std::exp2(exponent(random)))};
        run_ferry(100'000);
        run_driver(5'000);
    }
    trace(const trace&) = delete;
    trace& operator=(const trace&) = delete;
    ~trace() {
        for (void* memory : raw_) cudaFreeAsync(memory, stream_);
    }

    void run_ferry(std::size_t steps) {
        while (steps-- != 0) {
            const step& next = steps_[ferry_at_++ % steps_.size()];
            spans_[next.slot].reset();
            spans_[next.slot] = device_bytes(next.size, ferry::no_init, stream_);
        }
    }

    void run_driver(std::size_t steps) {
        for (cudaStream_t s = stream_; steps-- != 0;) {
            const step& next = steps_[driver_at_++ % steps_.size()];
            if (raw_[next.slot] != nullptr) cuda(cudaFreeAsync(raw_[next.slot], s));
            raw_[next.slot] = pool_.allocate(next.size, s);
        }
    }

private:
    struct step {
        std::size_t slot;
        std::size_t size;
    };

    const driver_pool& pool_;
    ferry::stream stream_;
    std::vector<step> steps_;
    std::size_t ferry_at_ = 0;
    std::size_t driver_at_ = 0;
    std::vector<device_bytes> spans_;
    std::vector<void*> raw_;
};

/// The time of one step, as one of the threads sees it.
void run_traces(results& out, unsigned threads, std::size_t live, std::size_t ferry_steps,
                std::size_t driver_steps) {
    const driver_pool pool;
    std::vector<std::unique_ptr<trace>> traces;
    for (unsigned seed = 0; seed < threads; ++seed)
        traces.push_back(std::make_unique<trace>(seed, live, pool));
    const auto on_all = [&](void (trace::*run)(std::size_t), std::size_t steps) {
        std::vector<action> each;
        for (const auto& one : traces)
            each.emplace_back([&one, run, steps] { (*one.*run)(steps); });
        return together(each, 1);
    };
    const timing t =
        compare(on_all(&trace::run_ferry, ferry_steps), on_all(&trace::run_driver, driver_steps));
    out.time(std::to_string(threads) + " x " + std::to_string(live) +
                 " live blocks of 256 B to 4 MiB",
             {t.ferry / static_cast<double>(ferry_steps),
              t.baseline / static_cast<double>(driver_steps)});
}

} // namespace

void alloc(results& out) { make_and_free<device_bytes>(out, driver_pool(), MiB); }
void alloc_trace(results& out) {
    run_traces(out, 1, 1000, 20'000, 5'000);
    run_traces(out, 1, 10, 20'000, 5'000); // whose records stay in the first-level cache
}
void alloc_threads(results& out) { run_traces(out, 8, 1000, 50'000, 2'000); }

void alloc_pinned(results& out) {
    make_and_free<pinned_bytes>(out, driver_pool(cudaMemLocationTypeHostNuma), MiB);
}

void pin_cold(results& out) {
    out.time("1024 MiB, made and freed",
             compare([] { pinned_bytes(GiB, ferry::no_init); }, [] { raw_pinned(GiB); }));
}

void grow(results& out) {
    constexpr std::size_t before = 8 * GiB;
    constexpr std::size_t after = before + before / 4;
    ferry::device_span<std::byte, ferry::growable_allocator<std::byte>> ours(before, std::byte{1});
    raw_memory theirs = raw_device(before);
    const std::byte* const address = ours.data();
    const timing t =
        compare([&] { ours.resize(after, ferry::no_init); },
                [&] {
                    raw_memory larger = raw_device(after);
                    cuda(cudaMemcpy(larger.get(), theirs.get(), before, cudaMemcpyDeviceToDevice));
                    theirs = std::move(larger);
                },
                0.4,
                [&] {
                    expect(ours.data() == address && ours.read(before - 1) == std::byte{1},
                           "growth in place");
                    ours.resize(before);
                    ours.shrink_to_fit();
                });
    out.time("8 GiB by a quarter", t);
}
