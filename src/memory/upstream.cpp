#include "memory/upstream.hpp"

#include "memory/arena/arena.hpp"
#include "memory/foreign.hpp"
#include "memory/index.hpp"
#include "memory/pages.hpp"
#include "runtime/settings.hpp"
#include "streams/deferred_frees.hpp"
#include "streams/device_streams.hpp"

#include <gsl/util>

#include <cstdlib>

namespace ferry::inline FERRY_ABI::detail {
namespace {

bool takes_huge_pages(space where, std::size_t bytes) {
    return is_host_side(where) && bytes >= threshold::huge_allocation_bytes &&
           !ctx().exact_allocations;
}

bool counts_against_limit(const block& memory) {
    return memory.where() == space::device && !memory.is_scratch && memory.from != origin::external;
}

/// The pool's blocks are counted together, and external ones are not ferry's.
void count_reserved(const block& memory, std::size_t bytes) {
    if (memory.from != origin::pool && memory.from != origin::external)
        ctx().counters->add_reserved(memory.where(), bytes);
}

/// `allocate(address)` gives the origin of the memory that it got.
template <class Allocate>
block_ptr fill_block(block_ptr memory, std::size_t bytes, const Allocate& allocate) {
    void* address = nullptr;
    const auto get = [&] { memory->from = allocate(address); };
    if (!ctx().counters->charge(memory->device(), counts_against_limit(*memory) ? bytes : 0, get))
        return nullptr;
    memory->base.address = static_cast<std::byte*>(address);
    memory->reserved = bytes;
    memory->is_zero =
        memory->from == origin::huge_pages || memory->from == origin::registered_pages;
    count_reserved(*memory, bytes);
    ctx().index->insert(*memory);
    return memory;
}

/// Null if the pages cannot be had or locked; the driver's own allocation may still work.
std::byte* map_registered_pages(int device, std::size_t bytes) {
    std::byte* const start = map_pages(bytes);
    const auto lock = [&] {
        prepare_for_locking(start, bytes);
        driver().memory->register_host({start, space::pinned, device}, bytes);
    };
    if (start == nullptr || succeeds(lock)) return start;
    unmap_pages(start, bytes);
    return nullptr;
}

void free_memory(const block& memory) {
    switch (memory.from) {
    case origin::none:
    case origin::arena:
    case origin::external: return;
    case origin::heap: return std::free(memory.base.address);
    case origin::registered_pages: driver().memory->unregister_host(memory.base); [[fallthrough]];
    case origin::huge_pages: return unmap_pages(memory.base.address, memory.reserved);
    case origin::driver: return driver().memory->free(memory.base);
    case origin::pool:
        if (!memory.is(block_state::cached)) synchronize_device(memory.device());
        driver().pool->free_async(private_stream(memory.device()).handle(), memory.base.address);
        // cudaMalloc can take it back only after that.
        succeeds([&] { private_stream(memory.device()).synchronize(); });
    }
}

void forget_memory(block& memory) noexcept {
    count_reserved(memory, -memory.reserved);
    if (counts_against_limit(memory)) ctx().counters->refund(memory.device(), memory.reserved);
}

/// A counter may dip under zero while two threads change it.
void raise_to(std::atomic<std::size_t>& peak, std::size_t now) noexcept {
    for (std::size_t seen = peak; std::cmp_less(seen, static_cast<std::ptrdiff_t>(now));) {
        if (peak.compare_exchange_weak(seen, now)) return;
    }
}

} // namespace

void memory_counters::add_in_use(space where, int device, std::size_t bytes,
                                 std::size_t more_at_peak) noexcept {
    if (where == space::device) of(device).in_use += bytes;
    raise_to(of(where).peak_in_use, (of(where).in_use += bytes) + more_at_peak);
}

void memory_counters::add_reserved(space where, std::size_t bytes) noexcept {
    raise_to(of(where).peak_reserved, of(where).reserved += bytes);
}

bool memory_counters::charge(int device, std::size_t bytes, const std::function<void()>& allocate) {
    bool granted = false;
    const auto undo = gsl::finally([&] { refund(device, granted ? 0 : bytes); });
    const bool allowed =
        (of(device).charged += bytes) <= ctx().settings->memory_limit || bytes == 0;
    return granted = allowed && fits_in_memory(allocate);
}

std::size_t memory_counters::refresh_pool(int device) {
    const std::size_t now = driver().pool ? driver().pool->pool_reserved(device) : 0;
    add_reserved(space::device, now - of(device).pool_reserved.exchange(now));
    return now;
}

void upstream_free::operator()(block* memory) const noexcept {
    Expects(!memory->is(block_state::live) && !memory->is(block_state::freed));
    if (memory->from == origin::arena) {
        if (!memory->is(block_state::cached))
            retry_once([&] { synchronize_device(memory->device()); });
        return arena::put_back(memory);
    }
    if (memory->from != origin::none) {
        const std::array<footprint, 1> pages{range_at(memory->base.address, memory->reserved)};
        const bool unlocks = memory->external() != nullptr && memory->external()->locks_pages();
        const host_range_locks::guard against_copies({pages.data(), unlocks ? 1U : 0U}, true);
        ctx().index->erase(*memory); // first, since the address may be handed out again at once
        const blocking_scope blocked;
        if (memory->external() != nullptr)
            ignore_errors([&] { memory->external()->deallocate(*memory); });
        retry_once([&] { free_memory(*memory); });
        forget_memory(*memory);
    }
    forget_block(memory);
}

void forget_block(block* record) noexcept {
    record->state = block_state::freed;
    if (record->external() != nullptr) record->details().external.reset();
    if (record->as_segment() != nullptr) record->as_segment()->owner.reset();
    record->uses.forget();
    record->home.reset();
    block_ref::release(record);
}

block_ptr make_block(space where, int device) {
    block_ptr made(new block);
    made->base = {nullptr, where, device};
    return made;
}

block_ptr upstream_allocate(space where, int device, std::size_t bytes, bool is_scratch) {
    block_ptr memory = make_block(where, device);
    memory->is_scratch = is_scratch;
    const bool huge = takes_huge_pages(where, bytes);
    if (huge) bytes = mapping_bytes(bytes);
    return fill_block(std::move(memory), bytes, [&](void*& address) {
        if (huge)
            address = where == space::host ? map_pages(bytes) : map_registered_pages(device, bytes);
        if (address != nullptr)
            return where == space::host ? origin::huge_pages : origin::registered_pages;
        if (where == space::host)
            return posix_memalign(&address, cache_line_bytes, bytes) == 0 ? origin::heap
                                                                          : throw std::bad_alloc();
        address = driver().memory->allocate(where, device, bytes);
        return origin::driver;
    });
}

block_ptr upstream_allocate_pooled(stream_state* stream, int device, std::size_t bytes,
                                   unsigned tier) {
    if (!driver().pool) return upstream_allocate(space::device, device, bytes);
    block_ptr memory = fill_block(make_block(space::device, device), bytes, [&](void*& address) {
        const auto on = [&](const stream_state& s) {
            address =
                driver().pool->allocate_async(s.handle(), bytes, tier * pool_count / tier_count);
        };
        stream =
            stream != nullptr && stream->unless_capturing([&] { on(*stream); }) ? stream : nullptr;
        if (stream == nullptr) on(private_stream(device));
        return origin::pool;
    });
    if (memory && stream == nullptr) private_stream(device).synchronize();
    // The counter catches up in `stats`, and a failure now would free memory that is not there yet.
    succeeds([&] {
        if (ctx().counters->refresh_pool(device) <= ctx().settings->memory_limit) return;
        driver().pool->pool_trim(device); // what it keeps idle is lost to other processes too
        ctx().counters->refresh_pool(device);
    });
    return memory;
}

event_ptr upstream_free_async(block& memory, stream_state& stream) {
    Expects(memory.from == origin::pool);
    ctx().index->erase(memory); // first, since the address may be handed out again at once
    event_ptr freed;
    stream.unless_capturing([&] {
        driver().pool->free_async(stream.handle(), memory.base.address);
        forget_memory(memory);
        memory.from = origin::none;
        freed = std::make_shared<native_event>(stream.handle());
    });
    return freed;
}

void free_after_uses(block_ptr memory, stream_id queue) {
    const bool is_quick = memory->from == origin::pool && memory->uses.finished();
    const auto free = [last = memory.release()] {
        const block_ptr owned(last);
        owned->uses.wait_passively();
        owned->step(block_state::pending, block_state::cached);
    };
    is_quick ? free() : ctx().deferred_frees->add_blocking(queue, free);
}

block_ptr track_external(typed_pointer start, std::size_t bytes) {
    block_ptr memory = make_block(start.where, start.device);
    memory->from = origin::external;
    memory->base = start;
    memory->reserved = bytes;
    ctx().index->insert(*memory);
    return memory;
}

} // namespace ferry::inline FERRY_ABI::detail
