#include "timing.hpp"

#include <chrono>
#include <cstdio>

namespace {

using clock_type = std::chrono::steady_clock;

double seconds_since(clock_type::time_point start) {
    return std::chrono::duration<double>(clock_type::now() - start).count();
}

template <class T, class Key = std::identity> T median(std::vector<T>& samples, Key key = {}) {
    const auto middle = samples.begin() + std::ssize(samples) / 2;
    std::ranges::nth_element(samples, middle, {}, key);
    return *middle;
}

} // namespace

double median_seconds(const action& work, std::size_t runs) {
    std::vector<double> samples(runs);
    for (double& sample : samples) {
        const auto start = clock_type::now();
        work();
        sample = seconds_since(start);
    }
    return median(samples);
}

timing compare(const action& ferry, const action& baseline, double seconds, const action& between) {
    // The latency of a small copy drifts by a tenth within milliseconds, so turns are short. A
    // shared host changes pace by far more, so only neighbouring turns are compared.
    constexpr std::size_t least_rounds = 9;
    constexpr std::size_t most_runs_in_a_turn = 16;
    const auto take_turn = [&](const action& side) {
        std::vector<double> samples;
        const auto turn_start = clock_type::now();
        do {
            const auto start = clock_type::now();
            side();
            samples.push_back(seconds_since(start));
            between();
        } while (samples.size() < most_runs_in_a_turn &&
                 seconds_since(turn_start) < seconds / (2 * least_rounds));
        return median(samples);
    };
    for (const action* side : {&baseline, &ferry}) {
        (*side)();
        between();
    }
    std::vector<timing> rounds;
    const auto start = clock_type::now();
    while (rounds.size() < least_rounds || seconds_since(start) < seconds) {
        const double theirs = take_turn(baseline);
        rounds.push_back({take_turn(ferry), theirs});
    }
    return median(rounds, &timing::ratio);
}

timing compare_means(const action& ferry, const action& baseline, double seconds,
                     const action& between) {
    ferry();
    baseline();
    timing total{0, 0};
    double rounds = 0;
    for (const auto start = clock_type::now(); seconds_since(start) < seconds; ++rounds) {
        between();
        total.baseline += median_seconds(baseline, 1);
        between();
        total.ferry += median_seconds(ferry, 1);
    }
    return {total.ferry / rounds, total.baseline / rounds};
}

void results::rate(const std::string& name, timing t, std::size_t moved_bytes) {
    const double gigabytes = static_cast<double>(moved_bytes) / 1e9;
    add(name, gigabytes / t.ferry, gigabytes / t.baseline, "GB/s", t);
}

void results::time(const std::string& name, timing t, std::size_t operations) {
    double scale = 1 / static_cast<double>(operations);
    const char* unit = "s";
    for (const char* finer : {"ms", "us", "ns"}) {
        if (t.ferry * scale >= 1) break;
        scale *= 1000;
        unit = finer;
    }
    add(name, t.ferry * scale, t.baseline * scale, unit, t);
}

void results::add(const std::string& name, double ferry, double baseline, const char* unit,
                  timing t) {
    const double ratio = t.ratio();
    if (as_json_) {
        std::printf(
            R"(%s{"row": "%s", "case": "%s", "ferry": %.4g, "baseline": %.4g, "unit": "%s", "ratio": %.3f})",
            count_ == 0 ? "[\n" : ",\n", row_.c_str(), name.c_str(), ferry, baseline, unit, ratio);
    } else {
        if (count_ == 0)
            std::printf("%-13s %-55s %9s %9s %-4s %7s\n", "row", "case", "ferry", "baseline",
                        "unit", "ratio");
        std::printf("%-13s %-55s %9.2f %9.2f %-4s %7.2f\n", row_.c_str(), name.c_str(), ferry,
                    baseline, unit, ratio);
    }
    ++count_;
    (void)std::fflush(stdout);
}

void results::finish() const {
    if (as_json_) std::puts(count_ == 0 ? "[]" : "\n]");
}

void expect(bool right, const std::string& what) {
    if (!right) throw std::runtime_error("wrong result: " + what);
}

bytes noise(std::size_t size) {
    static std::uint64_t state = 1;
    bytes result(size);
    for (std::size_t i = 0; i < size; i += sizeof state) {
        state = state * 6364136223846793005 + 1442695040888963407;
        const std::uint64_t word = state | 0x0101010101010101;
        std::memcpy(&result[i], &word, i + sizeof word <= size ? sizeof word : size - i);
    }
    return result;
}

std::string size_text(std::size_t size) {
    if (size >= MiB && size % MiB == 0) return std::to_string(size / MiB) + " MiB";
    if (size >= KiB && size % KiB == 0) return std::to_string(size / KiB) + " KiB";
    return std::to_string(size) + " B";
}
