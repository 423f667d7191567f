#include "memory/index.hpp"

#include "runtime/immortal.hpp"

#include <pthread.h>

#include <algorithm>
#include <map>

namespace ferry::detail::index {
namespace {

/// Blocks that do not overlap each other.
using layer = std::multimap<const std::byte*, block*>;

constinit thread_local std::size_t answers_given = 0;

struct state {
    state() {
        // A forked child goes on using host spans, so it must not inherit the lock held.
        pthread_atfork([] { immortal<state>().mutex.lock(); },
                       [] { immortal<state>().mutex.unlock(); },
                       [] { immortal<state>().start_child(); });
    }

    /// A child may have none of the other memory, and then gets its addresses for new vectors.
    void start_child() noexcept {
        for (layer& blocks : layers)
            std::erase_if(blocks, [](const auto& at) { return at.second->where() != space::host; });
        ++version;
        mutex.unlock();
    }

    layer& own() { return layers.front(); }
    std::span<layer> lent() { return std::span(layers).subspan(1); }

    spin_lock mutex;
    std::vector<layer> layers{1};
};

answer answer_for(const layer& blocks, const std::byte* address) noexcept {
    const auto after = blocks.upper_bound(address);
    answer gap{version, 0, after == blocks.end() ? UINTPTR_MAX : bits_of(after->first)};
    if (after == blocks.begin()) return gap;
    const auto& [start, memory] = *std::prev(after);
    gap.begin = bits_of(start) + memory->reserved;
    return bits_of(address) < gap.begin ? answer{version, bits_of(start), gap.begin, memory} : gap;
}

block* search(const layer& blocks, const void* address) noexcept {
    return answer_for(blocks, static_cast<const std::byte*>(address)).memory;
}

/// The entries whose blocks meet a range.
auto meeting(const layer& blocks, std::span<const std::byte> range) noexcept {
    auto first = blocks.upper_bound(range.data());
    if (search(blocks, range.data()) != nullptr) --first;
    const std::byte* const end = range.data() + std::max<std::size_t>(range.size(), 1);
    return std::pair(first, blocks.lower_bound(end));
}

/// Locked pages come before the plain span that they belong to, whatever their size.
auto depth(const block& memory) noexcept {
    return std::pair(memory.where() == space::host, memory.reserved.load());
}

} // namespace

void add(block& memory) {
    auto& all = immortal<state>();
    const std::scoped_lock held(all.mutex);
    memory.serial = ++version;
    if (memory.from != supplier::lender)
        return void(all.own().emplace(memory.base.address, &memory));

    const std::span range(memory.base.address, memory.reserved.load());
    const auto lent = all.lent();
    const auto room = std::ranges::find_if(lent, [&](layer& l) {
        const auto [first, last] = meeting(l, range);
        return first == last;
    });
    (room != lent.end() ? *room : all.layers.emplace_back()).emplace(range.data(), &memory);
    ++lent_blocks;
    if (memory.where() == space::pinned) ++lent_pinned_blocks;
}

void remove(const block& memory) noexcept {
    auto& all = immortal<state>();
    const std::scoped_lock held(all.mutex);
    for (layer& blocks : all.layers) {
        const auto [first, last] = blocks.equal_range(memory.base.address);
        const auto entry = std::ranges::find(first, last, &memory, &layer::value_type::second);
        if (entry == last) continue;
        blocks.erase(entry);
        ++version;
        if (memory.from != supplier::lender) return;
        --lent_blocks;
        if (memory.where() == space::pinned) --lent_pinned_blocks;
        while (all.layers.size() > 1 && all.layers.back().empty()) all.layers.pop_back();
        return;
    }
}

block* look_up(std::span<const std::byte> range) noexcept {
    auto& all = immortal<state>();
    const std::scoped_lock held(all.mutex);
    if (all.lent().empty()) {
        answer& oldest = recent_answers[answers_given++ % recent_answers.size()];
        return (oldest = answer_for(all.own(), range.data())).memory;
    }
    block* whole = nullptr;
    block* start = search(all.own(), range.data());
    for (const layer& blocks : all.lent()) {
        block* const found = search(blocks, range.data());
        if (found == nullptr) continue;
        if (start == nullptr) start = found;
        const bool holds_all = range.data() + range.size() <= found->base.address + found->reserved;
        if (holds_all && (whole == nullptr || depth(*found) <= depth(*whole))) whole = found;
    }
    return whole != nullptr ? whole : start;
}

block* find_own(const void* address) noexcept {
    auto& all = immortal<state>();
    const std::scoped_lock held(all.mutex);
    return search(all.own(), address);
}

bool any_layer_holds(const block* memory, const std::byte* address) noexcept {
    auto& all = immortal<state>();
    const std::scoped_lock held(all.mutex);
    return std::ranges::any_of(all.layers, [&](layer& l) { return search(l, address) == memory; });
}

bool meets_lent_pinned(std::span<const std::byte> range) noexcept {
    bool found = false;
    for_each_lent(range,
                  [&](const block& part) { found = found || part.where() == space::pinned; });
    return found;
}

void set_label(block& memory, std::string_view label) {
    const std::scoped_lock held(immortal<state>().mutex);
    memory.label = label;
}

void for_each(const std::function<void(block&)>& visit) {
    auto& all = immortal<state>();
    const std::scoped_lock held(all.mutex);
    for (const layer& blocks : all.layers) {
        for (const auto& entry : blocks) visit(*entry.second);
    }
}

void for_each_lent(std::span<const std::byte> range, const std::function<void(block&)>& visit) {
    if (range.empty()) return;
    auto& all = immortal<state>();
    const std::scoped_lock held(all.mutex);
    for (const layer& blocks : all.lent()) {
        for (auto [entry, last] = meeting(blocks, range); entry != last; ++entry)
            visit(*entry->second);
    }
}

} // namespace ferry::detail::index
