// Jobs drawn at random, each beside the best plain driver call for it.

#include <array>
#include <cmath>
#include <cstdio>

#include "batches.hpp"

namespace {

constexpr std::size_t largest = 2 * GiB;
constexpr double seconds_each = 0.03;

using ferry::space;
constexpr std::array spaces{space::host, space::pinned, space::device};
constexpr std::array space_names{"plain", "pinned", "device"};

/// A large buffer in each space, of which a job uses a part.
struct memories {
    bytes plain = bytes(largest + MiB);
    pinned_bytes locked{plain.size(), ferry::no_init};
    device_bytes on_device{plain.size(), ferry::no_init};

    template <class Use> void with(space where, const Use& use) {
        if (where == space::host) return use(ferry::host_view<std::byte>(plain));
        where == space::pinned ? use(locked.view()) : use(on_device.view());
    }
};

class jobs {
public:
    jobs(results& out, unsigned seed) : out_(out), random_(seed) {
        sources_.plain = noise(sources_.plain.size());
        ferry::copy(sources_.locked, sources_.plain);
        ferry::copy(sources_.on_device, sources_.plain);
    }

    void run(int number) {
        const std::size_t to = random_() % 3;
        const std::size_t from = to != 2 && random_() % 4 != 0 ? 2 : random_() % 3;
        on_stream_ = random_() % 3 != 0;
        name_ = std::string(space_names[from]) + ">" + space_names[to];
        targets_.with(spaces[to], [&](auto dst) {
            sources_.with(spaces[from], [&](auto src) {
                if (number % 10 < 5) return flat(dst, src);
                if (number % 10 < 8) return pitched(dst, src);
                number % 10 == 8 ? batched(dst, src) : filled();
            });
        });
    }

    void print_worst() const { (void)std::fprintf(stderr, "worst ratio: %.2f (%s)\n", worst_, worst_name_.c_str()); }

private:
    std::size_t log_uniform(std::size_t least, std::size_t most) {
        const auto log = [](std::size_t n) { return std::log2(static_cast<double>(n)); };
        return static_cast<std::size_t>(std::exp2(std::uniform_real_distribution(log(least), log(most))(random_)));
    }
    std::size_t element_size() { return std::array<std::size_t, 6>{1, 2, 4, 8, 12, 16}[random_() % 6]; }
    std::size_t offset(std::size_t element) { return random_() % 2 == 0 ? 0 : random_() % 1000 * element; }

    void report(const std::string& what, timing t) {
        const std::string name = name_ + " " + what + (on_stream_ ? "" : " blocking");
        out_.time(name, t);
        if (t.baseline / t.ferry < worst_) worst_ = t.baseline / t.ferry, worst_name_ = name;
    }

    /// `baseline` queues the same job on the stream that it is given.
    template <class Dst, class Src, class Baseline>
    void measure(const std::string& what, Dst dst, Src src, const Baseline& baseline) {
        cudaStream_t raw = on_stream_ ? stream_.native() : nullptr;
        const action ours = on_stream_ ? queued(1, raw, [&] { ferry::copy(dst, src, stream_); })
                                       : action([&] { ferry::copy(dst, src); });
        const timing t = compare(ours, queued(1, raw, [&] { cuda(baseline(raw)); }), seconds_each);
        ferry::fill(dst, std::byte{0});
        ours();
        expect_equal(dst, src, name_ + " " + what);
        report(what, t);
    }

    template <class Dst, class Src> void flat(Dst all_dst, Src all_src) {
        const std::size_t element = element_size();
        const std::size_t size = std::max(log_uniform(1, largest) / element, std::size_t{1}) * element;
        const auto dst = all_dst.subspan(offset(element), size);
        const auto src = all_src.subspan(offset(element), size);
        measure(size_text(size), dst, src, [&](cudaStream_t s) {
            return cudaMemcpyAsync(dst.data(), src.data(), size, cudaMemcpyDefault, s);
        });
    }

    template <class Dst, class Src> void pitched(Dst all_dst, Src all_src) {
        const std::size_t element = element_size();
        const std::size_t width = log_uniform(1, 16 * KiB) * element;
        const auto pitch = [&] { return width + (random_() % 3 == 0 ? 0 : log_uniform(1, 2 * KiB) * element); };
        const std::size_t dst_pitch = pitch();
        const std::size_t src_pitch = pitch();
        const std::size_t rows = log_uniform(2, std::min(256 * MiB / std::max(dst_pitch, src_pitch), 256 * KiB));
        const auto dst = ferry::as_grid(all_dst.subspan(offset(element)), {rows, width}, ferry::pitch_bytes{dst_pitch});
        const auto src = ferry::as_grid(all_src.subspan(offset(element)), {rows, width}, ferry::pitch_bytes{src_pitch});
        measure(std::to_string(rows) + "x" + std::to_string(width) + " pitch " + std::to_string(src_pitch) + ">" + std::to_string(dst_pitch),
                dst, src, [&](cudaStream_t s) {
            return cudaMemcpy2DAsync(dst.data(), dst_pitch, src.data(), src_pitch, width, rows, cudaMemcpyDefault, s);
        });
    }

    template <class Dst, class Src> void batched(Dst all_dst, Src all_src) {
        const std::size_t element = element_size();
        const std::size_t most = log_uniform(16, 4 * MiB);
        std::vector<part> parts(log_uniform(2, std::min(64 * MiB / most, std::size_t{3000})));
        std::size_t end = 0;
        for (part& p : parts) {
            const std::size_t size = (log_uniform(1, most) / element + 1) * element;
            p = {end + offset(element), end + offset(element), size};
            end = std::max(p.to, p.from) + size;
        }
        auto dst = all_dst.first(end);
        on_stream_ = true;
        report("batch of " + std::to_string(parts.size()) + " up to " + size_text(most),
               beside_best_batch(dst, all_src, parts, false, seconds_each));
    }

    void filled() {
        const std::size_t size = log_uniform(1, largest);
        const auto dst = targets_.on_device.subspan(offset(1), size);
        name_ = "device";
        on_stream_ = true;
        report("fill " + size_text(size),
               compare(queued(1, stream_, [&] { ferry::fill(dst, std::byte{5}, stream_); }),
                       queued(1, stream_, [&] { cuda(cudaMemsetAsync(dst.data(), 6, size, stream_)); }), seconds_each));
        expect(ferry::to_host(dst.last(1))[0] == std::byte{5}, "a fill");
    }

    results& out_;
    std::mt19937_64 random_;
    ferry::stream stream_;
    memories sources_;
    memories targets_;
    bool on_stream_ = true;
    std::string name_;
    double worst_ = 1e9;
    std::string worst_name_;
};

} // namespace

void random_jobs(results& out, unsigned seed) {
    jobs drawn(out, seed);
    for (int number = 0; number < 100; ++number) drawn.run(number);
    drawn.print_worst();
}
