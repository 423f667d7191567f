#include "memory/foreign_uses.hpp"

#include "runtime/driver.hpp"

#include <algorithm>

namespace ferry::detail::foreign_uses {
namespace {

/// A stream's further ranges widen its last, so a call may wait for more than it must.
constexpr std::size_t most_ranges_per_stream = 64;
constexpr std::size_t first_sweep = 16;

struct use {
    std::span<const std::byte> range;
    std::shared_ptr<timeline> line;
    ticket queued;
    bool declared;

    [[nodiscard]] ticket until() const {
        return declared ? std::max(queued, line->latest()) : queued;
    }
};

struct ledger {
    std::mutex mutex;
    std::vector<use> uses;
    std::size_t next_sweep = first_sweep;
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
        u.declared = u.declared || declared;
        return;
    }
    if (all.uses.size() >= all.next_sweep) {
        std::vector<use> kept;
        std::ranges::copy_if(all.uses, std::back_inserter(kept), [](const use& u) {
            const bool lasts = u.declared && !u.line->closed();
            return lasts || !u.line->poll(u.until());
        });
        all.uses = std::move(kept);
        all.next_sweep = 2 * all.uses.size() + first_sweep;
    }
    all.uses.push_back({range, line.shared_from_this(), at, declared});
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
        u.queued = u.until();
        u.declared = false;
        unfinished.push_back({u.line, u.queued});
    }
    held.unlock();
    come_after(unfinished, nullptr);
    held.lock();
    std::erase_if(all.uses,
                  [](const use& u) { return !u.declared && u.line->known_done(u.queued); });
}

} // namespace ferry::detail::foreign_uses
