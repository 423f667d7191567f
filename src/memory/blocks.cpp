#include "memory/blocks.hpp"

#include "memory/counters.hpp"
#include "memory/index.hpp"
#include "memory/quarantine.hpp"
#include "memory/reclaim.hpp"
#include "memory/shared_cache.hpp"
#include "memory/supply.hpp"
#include "runtime/janitor.hpp"
#include "runtime/settings.hpp"

namespace ferry::detail {
namespace {

inline owned_block hand_out(block_ptr memory, std::size_t bytes, std::size_t alignment) {
    std::byte* const start = memory->base.address;
    memory->describe({start + (-bits_of(start) & (alignment - 1)), bytes,
                      call::current() != nullptr ? call::current()->site : call_site::unknown()});
    memory->began_uninitialised = false;
    memory->seen_by_others = false;
    memory->made_in_capture = false;
    memory->ended_by = nullptr;
    if (!memory->label.empty()) index::set_label(*memory, {});
    memory->next_generation();
    return owned_block(memory.release());
}

block_ptr ordinary(space where, int device, std::size_t room, bool pooled) {
    // The kernel may promise more than there is, and kill the process when it is touched.
    if (room > size_class::largest && room > limit_of(where, device)) {
        throw_out_of_memory(where, device, room);
    }
    return insist(where, device, room, [&] {
        return pooled && !current_settings().check ? shared_cache::of(where, device).take(room)
                                                   : supply(where, device, room);
    });
}

owned_block counted(owned_block memory) {
    counters::of(memory->where()).add_in_use(memory->bytes);
    return memory;
}

int device_for(const allocation_params& place, const stream_cache* home) {
    if (place.where == space::host) return 0;
    if (home == nullptr) return resolve_device(place.device);
    const int device = home->line().device();
    if (place.device != current_device && place.device != device) {
        fail(errc::misuse, "the allocator is for device ", place.device, " but the stream is on ",
             device, ". Make the stream with {.device = ", place.device, "}.");
    }
    return device;
}

/// Fixes the uses of a block that the host or any stream may get next. True if any still runs.
bool seal_for_anyone(block& memory) {
    if (memory.home && (memory.where() != space::host || host_functions_pending())) {
        timeline& own = memory.home->line();
        if (own.capturing() || !own.idle()) memory.uses.note(own, own.now());
    }
    memory.home.reset();
    const bool scratch = memory.bytes == 0;
    return memory.uses.seal(nullptr, !scratch);
}

/// Only a host function on its own stream can be using plain memory.
bool is_out_of_reach(const block& memory) noexcept {
    return memory.where() == space::host &&
           (!memory.home || !host_functions_pending() || driver_lost_to_fork());
}

std::vector<moment> all_uses(block& memory) {
    std::vector<moment> uses = memory.uses.outstanding(use_scope::for_life);
    if (memory.home)
        uses.push_back({memory.home->line().shared_from_this(), memory.home->line().now()});
    return uses;
}

void retire_lent(block& memory) {
    if (is_out_of_reach(memory)) return;
    come_after(all_uses(memory), memory.lender->stream_ordered() ? &memory.home->line() : nullptr);
}

void retire_own(block_ptr& memory) {
    const bool pooled = memory->home != nullptr;
    const bool quarantined =
        current_settings().check && !memory->recycled && !driver_lost_to_fork();
    if (!memory->recycled && !pooled && !quarantined) {
        // Freeing waits for the block's own device. This covers the other devices.
        return memory->uses.await(use_scope::for_life);
    }
    const bool busy = seal_for_anyone(*memory);
    if (quarantined) return quarantine::admit(std::move(memory));
    if (memory->recycled) {
        shared_cache& cache = shared_cache::of(memory->where(), memory->device());
        return cache.give(std::move(memory), busy);
    }
    if (memory->where() == space::host) return memory->uses.await(use_scope::for_life);
    // Too large for a cache. Freeing waits for the device, which this destructor must not.
    hand_to_janitor(
        [large = memory.release()] { block_ptr(large)->uses.await(use_scope::for_life); });
}

void retire(block_ptr memory) noexcept {
    if (memory->seen_by_others) quietly([&] { quiesce(memory->device()); });
    if (memory->from == supplier::driver_pool && memory->home) {
        stream_cache& home = *memory->home;
        return home.give(std::move(memory));
    }
    const bool safe = quietly([&] {
        if (memory->from == supplier::lender) retire_lent(*memory);
        if (memory->from != supplier::lender && memory->from != supplier::none) retire_own(memory);
    });
    if (!safe && memory) quietly([&] { quiesce(memory->device()); });
}

/// For the owner, and for each graph. The last of them retires the block.
void let_go(block* memory) noexcept {
    if (memory->shared_with_graph()) {
        if (memory->graphs-- != 0) return;
        memory->graphs = 0;
        memory->last_capture = 0;
    }
    // Plain memory needs no driver, unless a host function may still use it, or the quarantine
    // frees other blocks to make room for it.
    const bool plain = memory->where() == space::host;
    if (plain && (!memory->home || !host_functions_pending())) {
        if (driver_lost_to_fork() || !current_settings().check) return retire(block_ptr(memory));
    }
    const bool needs_user = memory->lender || (memory->home && memory->home->line().is_borrowed());
    clean_up([memory] { retire(block_ptr(memory)); }, needs_user);
}

/// A graph may keep the block until after its stream, which may be a borrowed one, is gone.
void leave_home(block& memory) {
    if (memory.from == supplier::driver_pool) memory.home->disown(memory);
    if (memory.from != supplier::driver_pool && !memory.home->line().capturing()) {
        seal_for_anyone(memory);
    } else if (!memory.made_in_capture) {
        memory.recycled = false; // so that freeing it waits for the whole device
    }
    memory.home.reset();
}

void leave_to_graph(block* memory) noexcept {
    clean_up(
        [memory] {
            if (memory->graphs != 0 && memory->home) quietly([&] { leave_home(*memory); });
            let_go(memory);
        },
        true);
}

status add_graph(block& memory, const timeline& capturing) {
    stream_ops& streams = *driver().streams;
    std::uint64_t capture = 0;
    FERRY_TRY(streams.capture_id(capturing.handle(), capture));
    if (memory.last_capture == capture + 1) return {};
    const callback on_destroyed = [](void* argument) noexcept {
        const host_function_scope scope;
        let_go(static_cast<block*>(argument));
    };
    // The graph cannot end before its capture, nor the owner during a call on it.
    FERRY_TRY(streams.on_graph_destroyed(capturing.handle(), on_destroyed, &memory));
    ++memory.graphs;
    memory.last_capture = capture + 1;
    return {};
}

} // namespace

void release::operator()(block* memory) const noexcept {
    memory->next_generation();
    if (memory->counted_alone()) counters::of(memory->where()).remove_in_use(memory->bytes);
    if (journal::open()) quietly([&] { journal::note(span_settled{memory}); });
    memory->shared_with_graph() ? leave_to_graph(memory) : let_go(memory);
}

void throw_bad_count(const count& n, std::size_t element_size) {
    if (n.negative) fail(errc::out_of_range, "the count is ", n, ". It cannot be negative.");
    fail(errc::too_large, n, " elements of ", in_bytes{element_size},
         " do not fit in the address space. Was the count negative before it became unsigned?");
}

owned_block allocate_block(const allocation_params& place, std::size_t bytes, stream_cache* home) {
    const int device = device_for(place, home);
    if (bytes == 0) return empty_block(place.where, device, home);
    const bool pooled = home != nullptr && place.where != space::host;
    const std::size_t sure = place.where == space::host ? cache_line_bytes : backend_alignment;
    const std::size_t room = bytes + (place.alignment > sure ? place.alignment : 0);
    const bool captured = pooled && home->line().capturing();

    if (place.where == space::device && home != nullptr && home->usable() && !captured &&
        !current_settings().check) {
        return hand_out(insist(place.where, device, room, [&] { return home->take(room, bytes); }),
                        bytes, place.alignment);
    }
    owned_block memory =
        counted(hand_out(ordinary(place.where, device, room, pooled), bytes, place.alignment));
    if (home != nullptr) memory->home = home->shared_from_this();
    if (captured) check(add_graph(*memory, home->line()));
    memory->made_in_capture = captured;
    return memory;
}

owned_block try_allocate_scratch(space where, int device, std::size_t bytes) {
    block_ptr memory = shared_cache::of(where, device).take(bytes);
    return memory ? hand_out(std::move(memory), 0, 1) : nullptr; // of no bytes to stats and report
}

owned_block adopt_block(std::unique_ptr<lender> owner, place start, std::size_t bytes,
                        stream_cache* home) {
    owned_block memory = hand_out(supply_from(std::move(owner), start, bytes), bytes, 1);
    if (home == nullptr) return memory;
    memory->home = home->shared_from_this();
    if (memory->lender->stream_ordered()) memory->uses.born(home->line(), home->line().now());
    return memory;
}

owned_block empty_block(space where, int device, stream_cache* home) {
    block_ptr memory = blank(where, device);
    if (home != nullptr) memory->home = home->shared_from_this();
    return hand_out(std::move(memory), 0, 1);
}

void share_with_graph(block& memory, const timeline& capturing) {
    if (memory.from == supplier::none || memory.from == supplier::lender) return;
    (void)add_graph(memory, capturing); // where the platform cannot, its own rule stands
}

void come_after_uses(block& memory, timeline* line) {
    if (memory.bytes == 0 || is_out_of_reach(memory)) return;
    come_after(all_uses(memory), line);
    const stream_facts facts = line != nullptr ? line->facts() : stream_facts{};
    journal::note(span_awaited{&memory, line != nullptr ? &facts : nullptr});
}

} // namespace ferry::detail
