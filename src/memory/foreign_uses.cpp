#include "memory/foreign_uses.hpp"

#include "memory/uses.hpp"
#include "runtime/driver.hpp"

#include <algorithm>

namespace ferry::detail::foreign_uses {
namespace {

/// A stream's further ranges widen its last, so a call may wait for more than it must.
constexpr std::size_t most_ranges_per_stream = 64;

/// With no owner to outlive, a declaration here ends with the next wait.
struct use : stream_use {
    std::span<const std::byte> range;
};

struct ledger {
    std::mutex mutex;
    std::vector<use> uses;
    std::size_t kept_by_sweep = 0;
};

constinit std::atomic<bool> ever_used = false;

void enter(std::span<const std::byte> range, timeline& line, ticket at, bool declared) {
    if (range.empty()) return;
    auto& all = immortal<ledger>();
    const std::scoped_lock held(all.mutex);
    ever_used = true;
    for (std::size_t ranges = 0; use& u : all.uses) {
        if (u.line.get() != &line) continue;
        if (!meet(u.range, range) && ++ranges < most_ranges_per_stream) continue;
        u.range = hull(u.range, range);
        u.queued = std::max(u.queued, at);
        u.open = u.declared = u.declared || declared;
        return;
    }
    sweep(all.uses, all.kept_by_sweep);
    all.uses.push_back({{line.shared_from_this(), at, declared, declared}, range});
}

} // namespace

bool needed_for(const timeline& line) {
    return line.facts().non_blocking || driver().device_count > 1;
}

void note(std::span<const std::byte> range, timeline& line, ticket at) {
    enter(range, line, at, false);
}

void declare(std::span<const std::byte> range, timeline& line) { enter(range, line, 0, true); }

void await(std::span<const std::byte> range) {
    if (!ever_used) return;
    auto& all = immortal<ledger>();
    std::vector<moment> unfinished;
    std::unique_lock held(all.mutex);
    for (use& u : all.uses) {
        if (!meet(u.range, range)) continue;
        u.close();
        u.declared = false;
        unfinished.push_back({u.line, u.queued});
    }
    held.unlock();
    come_after(unfinished, nullptr);
    held.lock();
    std::erase_if(all.uses, [](const use& u) { return !u.busy(); });
}

} // namespace ferry::detail::foreign_uses
