// The untyped half of an owner: making, resizing and cloning.

#include <ferry/detail/storage.hpp>

#include "api/entry.hpp"
#include "memory/index.hpp"
#include "transfer/transfer.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

const char* maker_of(space where) noexcept {
    constexpr std::array names{"host_span", "pinned_span", "device_span", "managed_span"};
    return names[static_cast<std::size_t>(where)];
}

owned_block allocate_elements(const allocation_spec& spec, std::size_t n, stream_arena* home,
                              bool home_is_named) {
    if (spec.erase != nullptr) return allocate_from_user(spec, n, home);
    return allocate_block(spec.params, n * spec.params.element_size, home, home_is_named);
}

/// Elements [first, last) of a block.
region elements(block& memory, std::size_t element_size, std::size_t first, std::size_t last) {
    std::byte* const start = memory.data + first * element_size;
    return {start, &memory, memory.where(), true, 1, element_size, {last - first}, {element_size}};
}

copy_kind kind_within(space where) noexcept {
    if (where == space::managed) return copy_kind::automatic;
    return where == space::device ? copy_kind::device_to_device : copy_kind::host_to_host;
}

void copy_elements(block& dst, block& src, std::size_t element_size, std::size_t n,
                   stream_state* on) {
    if (n == 0) return;
    run_copy(kind_within(src.where()), elements(dst, element_size, 0, n),
             elements(src, element_size, 0, n), on);
}

/// Counts the work queued so far as initialisation, which other streams then wait for.
void mark_initialised(block& memory, stream_state* on) {
    if (on == nullptr || memory.where() == space::host) return;
    memory.uses.ready_after_last_work(*on);
    notify(&observer::settled, memory);
}

bool resize_in_place(block* memory, std::size_t bytes) {
    if (memory == nullptr || memory->external() == nullptr || bytes == 0) return false;
    if (bytes < memory->bytes) come_after_uses(*memory, nullptr); // the rest goes at once
    if (!memory->external()->resize_in_place(*memory, bytes)) return false;
    memory->reserved = bytes;
    memory->describe(memory->data, bytes, memory->made_at);
    notify(&observer::resized_in_place, *memory);
    return true;
}

/// A block to take the place of `old`, with its device, stream, label and declarations. It holds
/// `roomy` elements if that is more than `n` and there is memory for it.
owned_block successor(const block* old, allocation_spec spec, std::size_t n, std::size_t roomy,
                      stream_arena* home) {
    if (old != nullptr && (old->bytes != 0 || old->home)) {
        home = old->home.get();
        if (spec.params.where != space::host) spec.params.device = old->device();
    }
    owned_block next;
    try {
        call trying(call::current()->name, call::current()->site);
        trying.has_fallback = true;
        if (roomy > n) next = allocate_elements(spec, roomy, home, false);
    } catch (const std::bad_alloc&) { // NOLINT(bugprone-empty-catch): the exact size may still fit
    }
    if (!next) next = allocate_elements(spec, n, home, false);
    notify(&observer::allocated, *next);
    if (old != nullptr) {
        ctx().index->set_label(*next, old->label());
        next->uses.inherit_declarations(old->uses);
    }
    return next;
}

} // namespace

/// What one of the resizing calls wants. All are in elements.
struct storage::change {
    std::size_t size;
    std::size_t room;            ///< The least capacity.
    std::size_t kept;            ///< How many of the present elements survive.
    const void* value = nullptr; ///< For those past `kept`; null leaves them uninitialised.
    bool exact = false;          ///< Whether spare capacity must go.
};

storage::storage(block* memory, std::size_t n, std::size_t element_size) noexcept {
    hold(memory, n, element_size);
}

void storage::hold(block* memory, std::size_t n, std::size_t element_size) noexcept {
    block_ = memory;
    data_ = memory->data;
    size_ = n;
    capacity_ = memory->bytes == n * element_size ? n : memory->bytes / element_size;
    busy_ = memory->uses.busy_flag();
}

storage::storage(const allocation_spec& spec, const count& n, const void* value, const stream& s) {
    const allocation_params& params = spec.params;
    const entry in(maker_of(params.where), n.site, entry::for_space(params.where));
    const std::size_t bytes = byte_size(n, params.element_size);
    stream_arena* const home = home_of(s);
    if (bytes == 0 && home == nullptr) return;
    // Only a plain allocation from the pool leaves the handle alone.
    if (home != nullptr && (value != nullptr || spec.erase != nullptr || observed()))
        home->stream().enter_gate();

    owned_block memory = allocate_elements(spec, n.value, home, true);
    notify(&observer::allocated, *memory);
    stream_state* const on = home != nullptr ? &home->stream() : nullptr;
    if (value != nullptr) {
        initialise(*memory, {static_cast<const std::byte*>(value), params.element_size}, on);
    } else {
        notify(&observer::left_uninitialised, *memory, on);
    }
    hold(memory.release(), n.value, params.element_size);
}

void storage::release() noexcept { deallocate_block{}(block_); }

void block_waiter::wait_for_block(block* memory, const char* file, int line) {
    if (memory == nullptr || memory->where() == space::host || in_host_function()) return;
    const entry in("wait", {{}, file, line});
    driver(); // throws in a forked child
    memory->uses.wait();
    if (!observed()) return;
    notify(&observer::block_awaited, memory, nullptr);
    if (!memory->uses.declared_streams().empty()) notify(&observer::polled);
}

int storage::device() const noexcept {
    return block_ != nullptr && (block_->bytes != 0 || block_->home) ? block_->device()
                                                                     : current_device;
}

void storage::reserve(const allocation_spec& spec, count n, const stream& s) {
    const entry in("reserve", n.site);
    byte_size(n, spec.params.element_size);
    if (n.value > capacity_) apply(spec, {size_, n.value, size_}, s);
}

void storage::resize(const allocation_spec& spec, count n, const void* value, const stream& s) {
    const entry in("resize", n.site);
    byte_size(n, spec.params.element_size);
    apply(spec, {n.value, n.value, std::min(size_, n.value), value}, s);
}

void storage::resize_discard(const allocation_spec& spec, count n, const stream& s) {
    const entry in("resize_discard", n.site);
    byte_size(n, spec.params.element_size);
    apply(spec, {n.value, n.value, 0}, s);
}

void storage::shrink_to_fit(const allocation_spec& spec, const stream& s, call_site site) {
    const entry in("shrink_to_fit", site);
    if (size_ < capacity_) apply(spec, {size_, size_, size_, nullptr, true}, s);
}

void storage::apply(const allocation_spec& spec, const change& wanted, const stream& s) {
    const std::size_t element_size = spec.params.element_size;
    stream_state* const on = spec.params.where == space::host ? nullptr : state_of(s);
    const bool fits = wanted.room <= capacity_ && !wanted.exact;
    const bool fills = wanted.value != nullptr && wanted.size > wanted.kept;
    if (block_ == nullptr && fits) return;
    if (!fits && on != nullptr && on->capturing()) {
        refuse_capture("giving a span other memory", "Call reserve() before the capture.");
    }
    if (block_ != nullptr && (on == nullptr || !on->capturing())) come_after_uses(*block_, on);
    // Only a host function can be using plain memory.
    stream_state* const of_plain = spec.params.where == space::host ? state_of(s) : nullptr;
    if (of_plain != nullptr && follows_host_function(*of_plain)) {
        if (of_plain->capturing()) refuse_capture("plain host memory", "Pass no stream.");
        of_plain->synchronize();
    }

    owned_block moved;
    if (!fits && !resize_in_place(block_, wanted.room * element_size)) {
        const std::size_t roomy = wanted.exact ? 0 : capacity_ + capacity_ / 2;
        moved = successor(block_, spec, wanted.room, roomy, home_of(s));
        // The block may come from another stream's arena, where its last owner is still at work.
        on != nullptr ? moved->uses.order_when_ready(*on) : moved->uses.wait();
        notify(&observer::left_uninitialised, *moved, on);
        if (block_ != nullptr) copy_elements(*moved, *block_, element_size, wanted.kept, on);
    }
    block& target = moved ? *moved : *block_;
    if (fills) run_fill(elements(target, element_size, wanted.kept, wanted.size), wanted.value, on);
    if (fills || moved) mark_initialised(target, on);

    if (moved && block_ != nullptr) block_->details(); // which may throw
    const owned_block old(moved ? block_ : nullptr);
    if (old) {
        old->details().ended_by = call::current()->name;
        old->details().ended_at = call::current()->site;
    }
    hold(moved ? moved.release() : block_, wanted.size, element_size);
}

storage storage::clone(const allocation_spec& spec, stream_ref s, call_site site) const {
    const entry in("clone", site);
    allocation_spec same = spec;
    if (&access::owned(s) == &no_stream && size_ != 0) same.params.device = block_->device();
    storage result(same, {size_, site}, nullptr, access::owned(s));
    if (size_ == 0) return result;
    const call_stream on(s);
    copy_elements(*result.block_, *block_, spec.params.element_size, size_, on);
    mark_initialised(*result.block_, on);
    return result;
}

void storage::initialised_on(stream_ref s, call_site site) const {
    const entry in("to_device", site);
    if (size_ != 0) mark_initialised(*block_, call_stream(s));
}

void storage::set_label(space where, std::string_view label) {
    const entry in("label", call_site::unknown(), entry::host_only);
    if (block_ == nullptr) hold(empty_block(where, 0, nullptr).release(), 0, 1);
    ctx().index->set_label(*block_, label);
}

std::string_view storage::label() const noexcept {
    return block_ != nullptr ? block_->label() : std::string_view();
}

} // namespace ferry::inline FERRY_ABI::detail
