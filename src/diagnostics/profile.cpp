// Sums up each call site's work, for a table at exit.

#include "diagnostics/diagnostics.hpp"
#include "runtime/driver.hpp"
#include "runtime/host_function.hpp"
#include "runtime/native_event.hpp"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <iomanip>
#include <map>

namespace ferry::detail {
namespace {

using clock = std::chrono::steady_clock;

template <class... Cases> struct overloaded : Cases... {
    using Cases::operator()...;
};
template <class... Cases> overloaded(Cases...) -> overloaded<Cases...>;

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

/// Work whose time is not known until its second event is done.
struct in_flight {
    totals* into;
    std::shared_ptr<native_event> start;
    std::shared_ptr<native_event> stop;
};

/// The part of a call since it began, or since it last reported work.
struct stretch {
    clock::time_point since;
    seconds blocked_before;
    bool reported;
    bool has_range;
};

/// This thread's calls, innermost last. Deeper ones than these are not profiled.
constinit thread_local std::array<stretch, 8> open_calls{};
constinit thread_local std::size_t depth = 0;

class profile {
public:
    void add(const work_done& work, seconds time, seconds blocked) {
        const call& now = *call::current();
        const std::scoped_lock held(mutex_);
        totals& sum = sites_[{now.site.file != nullptr ? now.site.file : "ferry", now.site.line,
                              now.name, work.kind, work.route}];
        ++sum.count;
        sum.bytes += work.bytes;
        sum.blocked += blocked;
        if (!work.stop) {
            sum.time += time;
            return;
        }
        // Registered after the driver's own handler, so it runs while the driver is still there.
        [[maybe_unused]] static const int once = std::atexit([] {
            if (!driver_lost_to_fork()) quietly([] { immortal<profile>().collect_all(); });
        });
        waiting_.push_back({&sum, work.start, work.stop});
        while (!waiting_.empty() && collect(waiting_.front())) waiting_.pop_front();
    }

    [[nodiscard]] std::string table() {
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

private:
    static bool collect(const in_flight& work) {
        if (!work.stop->done()) return false;
        work.into->time += seconds(work.stop->milliseconds_since(*work.start) / 1e3);
        return true;
    }

    void collect_all() {
        const std::scoped_lock held(mutex_);
        std::erase_if(waiting_, collect);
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
        const bool crosses = key.kind != "batch" && key.route != "host" && key.route != "none";
        if (key.call == "copy" && crosses && sum.bytes / sum.count < small_copy_bytes) {
            return text(sum.count, " copies of ", in_bytes{sum.bytes / sum.count},
                        " on average. Put those that are independent in a ferry::batch.");
        }
        return {};
    }

    std::mutex mutex_;
    std::map<site_key, totals> sites_;
    std::deque<in_flight> waiting_;
};

void report(const work_done& work) {
    if (depth == 0 || depth > open_calls.size()) return;
    stretch& open = open_calls[depth - 1];
    const clock::time_point now = clock::now();
    const seconds blocked = call::current()->blocked;
    immortal<profile>().add(work, now - open.since, blocked - open.blocked_before);
    open = {now, blocked, true, open.has_range};
}

void begin_call() {
    if (++depth > open_calls.size()) return;
    const bool has_range = driver_in_use() && !host_function_scope::active();
    const call& now = *call::current();
    if (has_range) driver().streams->begin_range(text("ferry::", now.name, ' ', now.site).c_str());
    open_calls[depth - 1] = {clock::now(), {}, false, has_range};
}

void end_call() {
    if (depth <= open_calls.size()) {
        const stretch open = open_calls[depth - 1];
        if (open.has_range) driver().streams->end_range();
        if (!open.reported && call::current()->blocked > seconds{}) report({"wait", "-", 0});
    }
    --depth;
}

} // namespace

void add_to_profile(const record& entry) {
    std::visit(overloaded{[](const call_began&) { begin_call(); },
                          [](const call_ended&) { end_call(); },
                          [](const work_done& work) {
                              if (work.bytes != 0) report(work);
                          },
                          [](const auto&) {}},
               entry);
}

std::string profile_table() { return immortal<profile>().table(); }

} // namespace ferry::detail
