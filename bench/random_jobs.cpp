// Jobs drawn at random, each beside the best plain driver call for it.

#include <array>
#include <cmath>
#include <cstdio>

#include "batches.hpp"
#include "conditions.hpp"

namespace {

constexpr std::size_t largest = 2 * GiB;
/// Larger pinned owners would pass the idle limit, whose freeing waits for a long kernel.
constexpr std::size_t largest_owner = 64 * MiB;
constexpr double seconds_each = 0.03;
/// A job meets the target by either: its ratio, or how much longer than the driver's it takes.
constexpr double least_ratio = 0.9;
constexpr double allowance_seconds = 1.5e-6;

/// Beside a full GPU it may also wait for one of the other kernel's blocks.
constexpr double block_seconds = 100e-6;

enum condition : std::uint8_t { warm, cold_memory, full_host, full_device };
constexpr std::array condition_names{"", ", cold", ", busy host", ", busy GPU"};

using ferry::space;
constexpr std::array spaces{space::host, space::pinned, space::device};
constexpr std::array space_names{"plain", "pinned", "device"};

/// A large buffer in each space, of which a job uses a part.
struct memories {
    bytes plain = bytes(largest + 2 * MiB);
    pinned_bytes locked{plain.size(), ferry::no_init};
    device_bytes on_device{plain.size(), ferry::no_init};

    template <class Use> void with(space where, const Use& use) {
        if (where == space::host) return use(ferry::host_view<std::byte>(plain));
        where == space::pinned ? use(locked.view()) : use(on_device.view());
    }
};

/// A std::vector or one of ferry's owners, with the view's space and contents.
template <class View> auto owner_like(View view, const ferry::stream& s) {
    if constexpr (View::memory_space == space::host) {
        return bytes(view.begin(), view.end());
    } else {
        using allocator = ferry::basic_allocator<std::byte, View::memory_space>;
        ferry::owning_span<std::byte, allocator> result(view.size(), ferry::no_init, s);
        ferry::copy(result, view, s);
        s.synchronize();
        return result;
    }
}

class jobs {
public:
    jobs(results& out, const random_options& options)
        : out_(out), options_(options), random_(options.seed), streams_(options.threads) {
        sources_.plain = noise(sources_.plain.size());
        ferry::copy(sources_.locked, sources_.plain);
        ferry::copy(sources_.on_device, sources_.plain);
    }

    void run(int number) {
        const std::size_t to = random_() % 3;
        const std::size_t from = to != 2 && random_() % 4 != 0 ? 2 : random_() % 3;
        on_stream_ = random_() % 3 != 0;
        to_plain_ = spaces[to] == space::host;
        name_ = std::string(space_names[from]) + ">" + space_names[to];
        // A finite kernel could hide that something waited for the long one.
        condition_ = static_cast<condition>(random_() % (options_.busy ? 3 : 4));
        std::vector<std::jthread> load;
        if (condition_ == full_host) load = busy_threads(1);
        if (condition_ == full_device) load.push_back(busy_device(2));
        targets_.with(spaces[to], [&](auto dst) {
            sources_.with(spaces[from], [&](auto src) {
                const int sort = options_.threads == 1 ? number % 10 : number % 8;
                if (sort < 5) return flat(dst, src);
                if (sort < 8) return pitched(dst, src);
                sort == 8 ? batched(dst, src) : filled();
            });
        });
    }

    void print_summary() {
        std::ranges::sort(ratios_);
        (void)std::fprintf(
            stderr, "short of the target: %d; median ratio: %.2f; worst: %.2f (%s)\n", short_,
            ratios_[ratios_.size() / 2].first, ratios_[0].first, ratios_[0].second.c_str());
    }

private:
    std::size_t log_uniform(std::size_t least, std::size_t most) {
        const auto log = [](std::size_t n) { return std::log2(static_cast<double>(n)); };
        return static_cast<std::size_t>(
            std::exp2(std::uniform_real_distribution(log(least), log(most))(random_)));
    }
    std::size_t element_size() {
        return std::array<std::size_t, 6>{1, 2, 4, 8, 12, 16}[random_() % 6];
    }
    std::size_t offset(std::size_t element) {
        return random_() % 2 == 0 ? 0 : random_() % 1000 * element;
    }

    void report(const std::string& what, timing t) {
        const std::string name =
            name_ + " " + what + (on_stream_ ? "" : " blocking") + condition_names[condition_];
        out_.time(name, t);
        ratios_.emplace_back(t.ratio(), name);
        const double allowance = condition_ == full_device ? block_seconds : allowance_seconds;
        if (t.ratio() < least_ratio && t.ferry - t.baseline > allowance) ++short_;
    }

    /// What lies between two runs. Only a warm job follows the last at once.
    [[nodiscard]] action pause_for(const auto& dst, const auto& src) const {
        const auto on_host = [](const auto& memory) -> std::span<const std::byte> {
            if constexpr (ferry::device_memory<decltype(memory)>) {
                return {};
            } else if constexpr (requires { memory.stride(0); }) {
                return {memory.data(),
                        (memory.extent(0) - 1) * memory.stride(0) + memory.extent(1)};
            } else {
                return {memory.data(), memory.size()};
            }
        };
        if (condition_ == warm) return [] {};
        return [both = std::array{on_host(dst), on_host(src)}] {
            for (const auto one : both) evict(one.data(), one.size());
            other_work();
        };
    }

    /// The most that one thread's job may span.
    [[nodiscard]] std::size_t share() const { return largest / options_.threads / MiB * MiB; }

    /// `sides(start, s)` gives the two operands for the thread whose memory starts there, and
    /// `baseline(dst, src)` what queues their copy on a stream.
    template <class Sides, class Baseline>
    void measure(const std::string& what, std::size_t size, const Sides& sides,
                 const Baseline& baseline) {
        std::vector<decltype(sides(0, streams_[0]))> operands;
        for (const ferry::stream& s : streams_)
            operands.push_back(sides(operands.size() * (share() + 16 * KiB), s));
        std::vector<action> ours;
        std::vector<action> theirs;
        for (auto& both : operands) {
            const ferry::stream& s = streams_[ours.size()];
            cudaStream_t raw = on_stream_ ? s.native() : nullptr;
            const action once = [&, this] {
                on_stream_ ? ferry::copy(both.first, both.second, s)
                           : ferry::copy(both.first, both.second);
            };
            ours.push_back(!on_stream_ || to_plain_ ? once : queued(1, raw, once));
            theirs.push_back(queued(
                1, raw, [raw, call = baseline(both.first, both.second)] { cuda(call(raw)); }));
        }
        // Several threads repeat the job often enough to outweigh starting them.
        const std::size_t repeats = std::clamp<std::size_t>(16 * MiB / size, 1, 100);
        auto& [dst, src] = operands[0];
        const action pause = pause_for(dst, src);
        const timing t = streams_.size() == 1
                             ? compare(ours[0], theirs[0], seconds_each, pause)
                             : compare(together(ours, repeats), together(theirs, repeats),
                                       4 * seconds_each, pause);
        ferry::fill(dst, std::byte{0});
        ours[0]();
        expect_equal(dst, src, name_ + " " + what);
        const double calls = streams_.size() == 1 ? 1 : static_cast<double>(repeats);
        report(what, {t.ferry / calls, t.baseline / calls});
    }

    template <class Dst, class Src> void flat(Dst dst, Src src) {
        const std::size_t element = element_size();
        const std::size_t size =
            std::max(log_uniform(1, share()) / element, std::size_t{1}) * element;
        const std::size_t to = offset(element);
        const std::size_t from = offset(element);
        const auto views = [&](std::size_t start, const ferry::stream& /*s*/) {
            return std::pair(dst.subspan(start + to, size), src.subspan(start + from, size));
        };
        const auto owners = [&](std::size_t start, const ferry::stream& s) {
            const auto [a, b] = views(start, s);
            return std::pair(owner_like(a, s), owner_like(b, s));
        };
        const auto baseline = [size](auto& a, auto& b) {
            return [size, target = a.data(), source = b.data()](cudaStream_t s) {
                return cudaMemcpyAsync(target, source, size, cudaMemcpyDefault, s);
            };
        };
        if (random_() % 3 == 0 && size * streams_.size() <= largest_owner) {
            measure(size_text(size) + " owners", size, owners, baseline);
        } else {
            measure(size_text(size), size, views, baseline);
        }
    }

    template <class Dst, class Src> void pitched(Dst dst, Src src) {
        const std::size_t element = element_size();
        const std::size_t width = log_uniform(1, 16 * KiB) * element;
        const auto pitch = [&] {
            return width + (random_() % 3 == 0 ? 0 : log_uniform(1, 2 * KiB) * element);
        };
        const std::size_t dst_pitch = pitch();
        const std::size_t src_pitch = pitch();
        const std::size_t rows =
            log_uniform(2, std::min(share() / 8 / std::max(dst_pitch, src_pitch),
                                    256 * KiB / options_.threads));
        const std::size_t to = offset(element);
        const std::size_t from = offset(element);
        const auto grid = [&](auto flat, std::size_t start, std::size_t step) {
            return ferry::as_grid(flat.subspan(start), {rows, width}, ferry::pitch_bytes{step});
        };
        measure(
            std::to_string(rows) + "x" + std::to_string(width) + " pitch " +
                std::to_string(src_pitch) + ">" + std::to_string(dst_pitch),
            rows * std::max(width, KiB),
            [&](std::size_t start, const ferry::stream& /*s*/) {
                return std::pair(grid(dst, start + to, dst_pitch),
                                 grid(src, start + from, src_pitch));
            },
            [&](auto a, auto b) {
                return [=, target = a.data(), source = b.data()](cudaStream_t s) {
                    return cudaMemcpy2DAsync(target, dst_pitch, source, src_pitch, width, rows,
                                             cudaMemcpyDefault, s);
                };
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
               beside_best_batch(dst, all_src, parts, false, !options_.busy, seconds_each,
                                 pause_for(dst, all_src.first(end))));
    }

    void filled() {
        const std::size_t size = log_uniform(1, largest);
        const auto dst = targets_.on_device.subspan(offset(1), size);
        name_ = "device";
        on_stream_ = true;
        report("fill " + size_text(size),
               compare(queued(1, streams_[0], [&] { ferry::fill(dst, std::byte{5}, streams_[0]); }),
                       queued(1, streams_[0],
                              [&] { cuda(cudaMemsetAsync(dst.data(), 6, size, streams_[0])); }),
                       seconds_each));
        expect(ferry::to_host(dst.last(1))[0] == std::byte{5}, "a fill");
    }

    results& out_;
    random_options options_;
    std::mt19937_64 random_;
    std::vector<ferry::stream> streams_;
    memories sources_;
    memories targets_;
    condition condition_ = warm;
    bool on_stream_ = true;
    bool to_plain_ = false; ///< Then ferry's copy is done on return.
    std::string name_;
    std::vector<std::pair<double, std::string>> ratios_;
    int short_ = 0;
};

} // namespace

void random_jobs(results& out, const random_options& options) {
    jobs drawn(out, options);
    const ferry::stream other{{.non_blocking = true}};
    ferry::pinned_span<int> stop(1);
    volatile int* const flag = stop.data();
    if (options.busy) launch_long_kernel(flag, other);
    const std::shared_ptr<void> release(nullptr, [=](void*) { *flag = 1; });

    for (int number = 0; number < 100; ++number) drawn.run(number);
    expect(!options.busy || !other.done(), "something waited for the long kernel");
    drawn.print_summary();
}
