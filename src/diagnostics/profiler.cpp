// Sums up each call site's work, for a table at exit.

#include "diagnostics/diagnostics.hpp"
#include "diagnostics/work_timer.hpp"
#include "streams/host_functions.hpp"

#include <iomanip>
#include <map>

namespace ferry::inline FERRY_ABI::detail {
namespace {

using clock = std::chrono::steady_clock;
using seconds = std::chrono::duration<double>;

/// A site that runs so often is in a loop.
constexpr std::size_t often = 100;
/// Under this size a copy's time is nearly all overhead.
constexpr std::size_t small_copy_bytes = 64 * KiB;

struct site_key {
    std::string_view file;
    int line;
    std::string_view call;
    std::string_view kind;
    std::string_view route;

    friend auto operator<=>(const site_key&, const site_key&) = default;
};

struct totals {
    std::size_t count = 0;
    std::size_t bytes = 0;
    seconds time{};
    seconds blocked{};
};

/// The part of a call since it began, or since it last reported work.
struct stretch {
    clock::time_point since;
    seconds blocked;
    bool reported;
    bool has_range;
};

/// This thread's calls, innermost last. Deeper ones than these are not profiled.
constinit thread_local std::array<stretch, 8> open_calls{};
constinit thread_local std::size_t depth = 0;

stretch* innermost() {
    return depth != 0 && depth <= open_calls.size() ? &open_calls[depth - 1] : nullptr;
}

class profiler final : public observer {
    void call_began() override {
        ++depth;
        if (innermost() == nullptr) return;
        const bool has_range = driver_in_use() && !in_host_function();
        const call& now = *call::current();
        if (has_range)
            driver().streams->begin_range(text("ferry::", now.name, ' ', now.site).c_str());
        *innermost() = {clock::now(), {}, false, has_range};
    }

    void call_ended() override {
        if (const stretch* const open = innermost()) {
            if (open->has_range) driver().streams->end_range();
            if (!open->reported && open->blocked > seconds{}) add({"wait", "-", 0});
        }
        --depth;
    }

    void blocking(bool starts) override {
        if (innermost() != nullptr)
            innermost()->blocked += (starts ? -1 : 1) * (clock::now() - innermost()->since);
    }

    void polled() override { add({"wait", "declared", 0}); }

    void allocated(const block& memory) override {
        const bool pooled = memory.home && memory.where() != space::host;
        if (memory.bytes != 0) add({"allocate", pooled ? "pooled" : "no stream", memory.bytes});
    }

    void work_began(submission& work) override { timer_.begin(work); }

    void work_queued(submission& work, const work_summary& summary) override {
        const bool in_flight = !work.drained();
        totals* const sum =
            summary.bytes != 0 || summary.computes ? add(summary, in_flight) : nullptr;
        const auto add_time = [this, sum](const native_event& start, const native_event& stop) {
            const seconds time(stop.milliseconds_since(start) / 1e3);
            const std::scoped_lock held(mutex_);
            sum->time += time;
        };
        timer_.end(work, sum != nullptr && in_flight ? add_time : work_timer::report());
    }

    void exiting() override { timer_.collect(); }

    /// The time of work that is left in flight is not known yet.
    totals* add(const work_summary& work, bool in_flight = false) {
        stretch* const open = innermost();
        if (open == nullptr) return nullptr;
        const clock::time_point time = clock::now();
        const stretch past = std::exchange(*open, {time, {}, true, open->has_range});
        const call& now = *call::current();

        const std::scoped_lock held(mutex_);
        totals& sum = sites_[{now.site.file != nullptr ? now.site.file : "ferry", now.site.line,
                              now.name, work.kind, work.route}];
        ++sum.count;
        sum.bytes += work.bytes;
        sum.blocked += past.blocked;
        if (!in_flight) sum.time += time - past.since;
        return &sum;
    }

    std::string final_report() override {
        const std::scoped_lock held(mutex_);
        std::vector<std::pair<site_key, totals>> rows(sites_.begin(), sites_.end());
        std::ranges::stable_sort(rows, std::greater{},
                                 [](const auto& row) { return row.second.time; });
        std::string result = "ferry profile\n" + line("site", "call", "kind", "route", "count",
                                                      "bytes", "time ms", "GB/s", "blocked ms");
        std::string tips;
        for (const auto& [key, sum] : rows) {
            const std::string site = text(call_site{{}, std::string(key.file).c_str(), key.line});
            const bool has_rate = sum.bytes != 0 && key.kind != "allocate" && sum.time > seconds{};
            result += line(site, key.call, key.kind, key.route, sum.count, in_bytes{sum.bytes},
                           sum.time.count() * 1e3,
                           has_rate ? text(std::fixed, std::setprecision(2),
                                           static_cast<double>(sum.bytes) / sum.time.count() / 1e9)
                                    : "-",
                           sum.blocked.count() * 1e3);
            if (const std::string tip = advice_for(key, sum); !tip.empty()) {
                tips += text(site, ": ", tip, '\n');
            }
        }
        return result + tips;
    }

    static std::string line(std::string_view site, std::string_view call, std::string_view kind,
                            std::string_view route, const auto&... numbers) {
        return text(std::left, std::setw(24), site, ' ', std::setw(14), call, ' ', std::setw(16),
                    kind, ' ', std::setw(9), route,
                    text(' ', std::fixed, std::setprecision(3), std::setw(10), numbers)..., '\n');
    }

    static std::string advice_for(const site_key& key, const totals& sum) {
        if (sum.count < often) return {};
        if (key.kind == "allocate" && key.route == "no stream" && key.call != "host_span") {
            return text(sum.count, " allocations with no stream, each of which asks the driver and "
                                   "may wait for the device. Pass a stream to pool them.");
        }
        if (key.route == "declared" && sum.blocked < sum.time / 2) {
            return text(sum.count,
                        " host accesses, each of which asks a stream that on() declared. "
                        "Take view() before the loop, call done_on(), or use launch().");
        }
        const bool crosses = key.kind != "batch" && key.route != "host" && key.route != "none";
        if (key.call == "copy" && crosses && sum.bytes / sum.count < small_copy_bytes) {
            return text(sum.count, " copies of ", in_bytes{sum.bytes / sum.count},
                        " on average. Put those that are independent in a ferry::batch.");
        }
        return {};
    }

    std::mutex mutex_;
    std::map<site_key, totals> sites_;
    work_timer timer_;
};

} // namespace

std::unique_ptr<observer> make_profiler() { return std::make_unique<profiler>(); }

} // namespace ferry::inline FERRY_ABI::detail
