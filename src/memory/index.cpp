#include "memory/index.hpp"

#include "runtime/immortal.hpp"

#include <pthread.h>

#include <map>

namespace ferry::detail::index {
namespace {

using by_address = std::multimap<const std::byte*, block*>;

struct state {
    state() {
        // A forked child goes on using host spans, so it must not inherit the lock held.
        const auto unlock = [] { immortal<state>().mutex.unlock(); };
        pthread_atfork([] { immortal<state>().mutex.lock(); }, unlock, unlock);
    }
    by_address& table_of(const block& memory) {
        return memory.from == supplier::lender ? lent : own;
    }

    spin_lock mutex;
    by_address own;
    by_address lent;
    std::uint64_t serials = 0;
};

block* search(const by_address& table, const void* address) noexcept {
    const auto* const at = static_cast<const std::byte*>(address);
    const auto after = table.upper_bound(at);
    if (after == table.begin()) return nullptr;
    const auto& [start, memory] = *std::prev(after);
    return at < start + memory->reserved ? memory : nullptr;
}

} // namespace

void add(block& memory) {
    auto& all = immortal<state>();
    const std::scoped_lock held(all.mutex);
    memory.serial = ++all.serials;
    all.table_of(memory).emplace(memory.base.address, &memory);
}

void remove(const block& memory) noexcept {
    auto& all = immortal<state>();
    const std::scoped_lock held(all.mutex);
    by_address& table = all.table_of(memory);
    for (auto [entry, end] = table.equal_range(memory.base.address); entry != end; ++entry) {
        if (entry->second == &memory) return void(table.erase(entry));
    }
}

block* find(const void* address) noexcept {
    auto& all = immortal<state>();
    const std::scoped_lock held(all.mutex);
    block* const part = search(all.lent, address);
    return part != nullptr ? part : search(all.own, address);
}

block* find_own(const void* address) noexcept {
    auto& all = immortal<state>();
    const std::scoped_lock held(all.mutex);
    return search(all.own, address);
}

void set_label(block& memory, std::string_view label) {
    const std::scoped_lock held(immortal<state>().mutex);
    memory.label = label;
}

void for_each(const std::function<void(const block&)>& visit) {
    auto& all = immortal<state>();
    const std::scoped_lock held(all.mutex);
    for (const by_address* table : {&all.own, &all.lent}) {
        for (const auto& entry : *table) visit(*entry.second);
    }
}

} // namespace ferry::detail::index
