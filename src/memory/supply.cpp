#include "memory/supply.hpp"

#include "memory/counters.hpp"
#include "memory/index.hpp"
#include "memory/pages.hpp"
#include "runtime/driver.hpp"
#include "runtime/settings.hpp"
#include "runtime/streams.hpp"

#include <cstdlib>

namespace ferry::detail {
namespace {

/// Rounding up to huge pages wastes at most a third from here on.
constexpr std::size_t large_bytes = 2 * huge_page_bytes;

/// What the counters were last told of a device's pool.
struct pool_account {
    explicit pool_account(int device) {
        const status asked = driver().memory->pool_reserved(device, reserved);
        exists = asked.code != outcome::unsupported;
        if (exists) check(asked);
    }

    std::mutex mutex;
    std::size_t reserved = 0;
    bool exists;
};

/// Not under the checker, where sanitizers must see the exact bounds.
bool takes_huge_pages(space where, std::size_t bytes) {
    return where <= space::pinned && bytes >= large_bytes && !current_settings().check;
}

block_ptr enter(block_ptr memory, supplier from, void* address, std::size_t bytes) {
    memory->base.address = static_cast<std::byte*>(address);
    memory->reserved = bytes;
    memory->from = from;
    if (memory->counted_alone()) counters::of(memory->where()).add_reserved(bytes);
    index::add(*memory);
    return memory;
}

/// Null if the pages cannot be had or locked; the driver's own allocation may still work.
std::byte* map_locked_pages(int device, std::size_t bytes) {
    std::byte* const start = map_pages(bytes);
    if (start == nullptr) return nullptr;
    if (quietly([&] {
            prepare_for_locking(start, bytes);
            check(driver().memory->lock_pages({start, space::pinned, device}, bytes));
        })) {
        return start;
    }
    unmap_pages(start, bytes);
    return nullptr;
}

void give_back(block& memory) {
    switch (memory.from) {
    case supplier::none: return;
    case supplier::heap: return std::free(memory.base.address);
    case supplier::locked: check(driver().memory->unlock_pages(memory.base)); [[fallthrough]];
    case supplier::pages: return unmap_pages(memory.base.address, memory.reserved);
    case supplier::driver: return check(driver().memory->free(memory.base));
    case supplier::lender: return memory.lender->take_back(memory);
    case supplier::driver_pool:
        quiesce(memory.device());
        return check(driver().memory->pool_free(private_stream(memory.device()).handle(),
                                                memory.base.address));
    }
}

} // namespace

void surrender::operator()(block* memory) const noexcept {
    if (memory->from != supplier::none) {
        index::remove(*memory);
        const blocked_time counted;
        const auto once = [&] { give_back(*memory); };
        if (memory->from == supplier::lender) {
            quietly(once); // a user's allocator gets one call
        } else {
            quietly_with_retry(once);
        }
        if (memory->counted_alone()) {
            counters::of(memory->where()).remove_reserved(memory->reserved);
        }
    }
    delete memory;
}

block_ptr blank(space where, int device) {
    block_ptr memory(new block);
    memory->base = {nullptr, where, device};
    return memory;
}

std::size_t supplied_size(space where, std::size_t bytes) {
    return takes_huge_pages(where, bytes) ? round_up(bytes, huge_page_bytes) : bytes;
}

block_ptr supply(space where, int device, std::size_t bytes) {
    block_ptr memory = blank(where, device);
    const bool large = takes_huge_pages(where, bytes);
    const std::size_t paged = supplied_size(where, bytes);
    void* address = nullptr;
    if (where == space::host && large) {
        address = map_pages(paged);
        if (address == nullptr) return nullptr;
        return enter(std::move(memory), supplier::pages, address, paged);
    }
    if (where == space::host) {
        if (posix_memalign(&address, cache_line_bytes, bytes) != 0) return nullptr;
        return enter(std::move(memory), supplier::heap, address, bytes);
    }
    if (where == space::pinned && large) address = map_locked_pages(device, paged);
    if (address != nullptr) return enter(std::move(memory), supplier::locked, address, paged);
    if (!granted(driver().memory->allocate(where, device, bytes, address))) return nullptr;
    return enter(std::move(memory), supplier::driver, address, bytes);
}

block_ptr supply_from_pool(timeline& line, std::size_t bytes) {
    block_ptr memory = blank(space::device, line.device());
    void* address = nullptr;
    if (!granted(driver().memory->pool_allocate(line.handle(), bytes, address))) return nullptr;
    memory = enter(std::move(memory), supplier::driver_pool, address, bytes);
    refresh_pool(line.device(), false);
    return memory;
}

void return_to_pool(block& memory, timeline& line) noexcept {
    quietly([&] {
        if (line.capturing()) return; // the free would become part of the graph
        come_after(memory.uses.outstanding(use_scope::for_life), &line);
        index::remove(memory); // first, since the pool may hand the address out again at once
        check(driver().memory->pool_free(line.handle(), memory.base.address));
        memory.from = supplier::none;
    });
}

bool has_pool(int device) { return per_device<pool_account>(device).exists; }

void refresh_pool(int device, bool trim) {
    auto& pool = per_device<pool_account>(device);
    if (!pool.exists) return;
    if (trim) check(driver().memory->pool_trim(device));
    const std::scoped_lock held(pool.mutex);
    std::size_t now = 0;
    check(driver().memory->pool_reserved(device, now));
    counters& total = counters::of(space::device);
    if (now >= pool.reserved) {
        total.add_reserved(now - pool.reserved);
    } else {
        total.remove_reserved(pool.reserved - now);
    }
    pool.reserved = now;
}

block_ptr supply_from(std::unique_ptr<lender> owner, place start, std::size_t bytes) {
    block_ptr memory = blank(start.where, start.device);
    memory->lender = std::move(owner);
    return enter(std::move(memory), supplier::lender, start.address, bytes);
}

} // namespace ferry::detail
