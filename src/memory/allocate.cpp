#include "memory/allocate.hpp"

#include "memory/capture.hpp"
#include "memory/upstream.hpp"
#include "streams/deferred_frees.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

// From cached to live.

inline owned_block hand_out(block_ptr memory, std::size_t bytes, std::size_t alignment) {
    std::byte* const start = memory->base.address;
    const call* const now = call::current();
    memory->describe(start + (-bits_of(start) & (alignment - 1)), bytes,
                     now != nullptr ? now->site : call_site::unknown());
    memory->began_uninitialised = memory->exported = false;
    memory->step(block_state::cached, block_state::live);
    return owned_block(memory.release());
}

int device_for(const allocation_params& params, const stream_arena* home) {
    if (params.where == space::host) return 0;
    if (home == nullptr) return ctx().memory[resolve_device(params.device)].device;
    const int device = home->stream().device();
    if (params.device != current_device && params.device != device) {
        fail(errc::misuse, "the allocator is for device ", params.device, " but the stream is on ",
             device, ". Make the stream with {.device = ", params.device, "}.");
    }
    return device;
}

// From pending to cached or freed.

/// Only a host function on its own stream can be using plain memory.
inline bool is_out_of_reach(const block& memory) {
    return memory.where() == space::host &&
           (!memory.home || ctx().forked || !follows_host_function(memory.home->stream()));
}

/// For a block whose uses are frozen.
void recycle(block_ptr memory, stream_id queue, bool may_wait) {
    if (memory->from == origin::arena) {
        arena& owner = *memory->range->whole->owner;
        return owner.deallocate(std::move(memory), queue);
    }
    block* last = memory.release();
    ignore_errors([&] { notify(&observer::freeing, last); });
    if (last == nullptr) return;
    const auto free = [last] {
        const block_ptr owned(last);
        // Plain memory is worth no wait for the whole device, and its destructor may block.
        owned->where() == space::host ? owned->uses.wait() : owned->uses.wait_passively();
        owned->step(block_state::pending, block_state::cached);
    };
    may_wait ? free() : ctx().deferred_frees->add_blocking(queue, free);
}

/// Makes all work on the home stream a use, and gives every use its event.
void freeze_uses(block& memory) {
    const bool may_ask = !deferred_free_queues::in_task();
    if (memory.home && !is_out_of_reach(memory)) {
        stream_state& home = memory.home->stream();
        if (!may_ask || !(home.poll(home.now()) || home.is_in_capture(memory.made_in_capture())))
            memory.uses.note(home, home.now());
    }
    memory.uses.freeze();
}

/// True for the last of the owner and the graphs.
bool drop_holder(block& memory) noexcept {
    if (!memory.used_by_graph) return true;
    if (memory.graphs-- != 0) return false;
    memory.graphs = 0;
    memory.used_by_graph = false;
    return true;
}

/// For any block but one that goes back to its own stream's arena at once.
void leave_streams(block_ptr memory) {
    stream_arena* const home = memory->home.get();
    if (memory->stream_ordered) home->disown(*memory);
    const bool external = memory->from == origin::external;
    const bool ordered = ignore_errors([&] {
        if (!external) return freeze_uses(*memory);
        come_after_uses(*memory, memory->external()->stream_ordered() ? &home->stream() : nullptr);
    });
    if (!ordered) {
        ignore_errors([&] { synchronize_device(memory->device()); });
        memory->uses.forget();
    }
    if (external) return;

    // A pooled span's destructor never waits. That of a span with no stream does.
    const bool may_wait = home == nullptr || memory->where() == space::host;
    const stream_id queue = home != nullptr ? home->stream().id() : 0;
    memory->home.reset();
    block* const held = memory.release();
    if (drop_holder(*held)) recycle(block_ptr(held), queue, may_wait);
}

/// Whether it was made in a capture that is still open, and only its own stream has used it. Then
/// the graph no longer holds it by itself, but as a part of its arena.
bool is_reusable_in_capture(block& memory) {
    const std::uint64_t id = memory.made_in_capture();
    if (id == 0 || memory.where() != space::device || memory.from != origin::arena ||
        memory.exported || memory.graphs != 1 || deferred_free_queues::in_task())
        return false;
    stream_state& home = memory.home->stream();
    if (!home.is_in_capture(id) || !memory.uses.only_by(home)) return false;
    const auto capture = ctx().captures->find(id);
    return capture && capture->let_go(memory);
}

inline void retire(block_ptr memory) {
    if (memory->exported) ignore_errors([&] { synchronize_device(memory->device()); });
    if (memory->stream_ordered && !memory->used_by_graph) {
        stream_arena& home = *memory->home;
        home.deallocate_in_order(std::move(memory));
    } else if (is_reusable_in_capture(*memory)) {
        arena::put_back(memory.release());
    } else if (memory->from != origin::none) {
        leave_streams(std::move(memory));
    }
}

} // namespace

owned_block allocate_block(const allocation_params& params, std::size_t bytes, stream_arena* home,
                           bool home_is_named) {
    const space where = params.where;
    const int device = device_for(params, home);
    if (bytes == 0) return empty_block(where, device, home);
    const std::size_t sure = where == space::host ? cache_line_bytes : backend_alignment;
    const std::size_t room = bytes + (params.alignment > sure ? params.alignment : 0);
    // The kernel may promise more than there is, and kill the process when it is touched.
    if (room > GiB && room > largest_allocation(where, device))
        throw_out_of_memory(where, device, room);

    const bool on_stream = home != nullptr && where != space::host;
    bool captured = on_stream && home->stream().capturing();
    if (captured && home_is_named) { // it may be another thread's capture
        home->stream().enter_gate();
        captured = home->stream().capturing();
    }
    const auto capture = captured && home_is_named ? ctx().captures->of(home->stream()) : nullptr;
    const bool pooled = on_stream && !ctx().exact_allocations;
    const auto attempt = [&](bool exact) {
        if (!pooled) return upstream_allocate(where, device, room);
        if (where == space::device && capture)
            return capture->arena_of(home->stream()).allocate(room, exact);
        if (where == space::device && driver().pool) return home->allocate(room, bytes, exact);
        return ctx().memory[device].shared(where).allocate(room, home->stream(), exact);
    };
    owned_block memory =
        hand_out(allocate_or_reclaim(where, device, room, attempt), bytes, params.alignment);
    if (memory->stream_ordered) return memory;

    ctx().counters->add_in_use(where, device, bytes);
    if (home != nullptr) memory->home = home->share();
    if (capture) capture->keep_new(*memory);
    return memory;
}

void deallocate_block::operator()(block* memory) const noexcept {
    if (call::interrupted()) return;
    memory->step(block_state::live, block_state::pending);
    if (!memory->stream_ordered && memory->from != origin::external)
        ctx().counters->add_in_use(memory->where(), memory->device(), -memory->bytes);
    if (observed()) ignore_errors([&] { notify(&observer::settled, *memory); });

    const auto finish = [memory] { retire(block_ptr(memory)); };
    // Plain memory needs no driver, unless it holds the last reference to its stream.
    if (is_out_of_reach(*memory) && !(memory->home && in_host_function()))
        return void(ignore_errors(finish));
    clean_up(finish, memory->external() != nullptr ||
                         (memory->home && memory->home->stream().is_borrowed()));
}

owned_block adopt_block(std::unique_ptr<external_owner>& owner, typed_pointer start,
                        std::size_t bytes, stream_arena* home, stream_state* ready_on) {
    block_ptr memory = track_external(start, bytes);
    if (home != nullptr) memory->home = home->share();
    if (ready_on != nullptr) memory->uses.ready_after(*ready_on, ready_on->now());
    if (ready_on != nullptr && owner->stream_ordered())
        memory->details().made_in_capture = ready_on->capture_id();
    memory->details().external = std::move(owner);
    return hand_out(std::move(memory), bytes, 1);
}

owned_block empty_block(space where, int device, stream_arena* home) {
    block_ptr memory = make_block(where, device);
    if (home != nullptr) memory->home = home->share();
    return hand_out(std::move(memory), 0, 1);
}

void release_from_graph(block& memory, stream_id queue) noexcept {
    if (drop_holder(memory))
        clean_up([kept = &memory, queue] { recycle(block_ptr(kept), queue, false); });
}

void come_after_uses(block& memory, stream_state* stream) {
    if (memory.bytes == 0 || is_out_of_reach(memory)) return;
    std::vector<stream_point> uses = memory.uses.outstanding();
    if (memory.home)
        uses.push_back({memory.home->stream().shared_from_this(), memory.home->stream().now()});
    come_after(uses, stream);
    notify(&observer::block_awaited, &memory, stream);
}

void throw_bad_count(const count& n, std::size_t element_size) {
    if (n.negative) fail(errc::out_of_range, "the count is ", n, ". It cannot be negative.");
    fail(errc::too_large, n, " elements of ", in_bytes{element_size},
         " do not fit in the address space. Was the count negative before it became unsigned?");
}

} // namespace ferry::inline FERRY_ABI::detail
