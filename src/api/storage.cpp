// The untyped half of an owner: making, resizing and cloning.

#include <ferry/detail/storage.hpp>

#include "api/allocation.hpp"
#include "api/entry.hpp"
#include "memory/index.hpp"
#include "runtime/driver.hpp"
#include "runtime/settings.hpp"
#include "transfer/copy.hpp"
#include "transfer/fill.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

const char* maker_of(space where) noexcept {
    constexpr std::array names{"host_span", "pinned_span", "device_span", "managed_span"};
    return names[static_cast<std::size_t>(where)];
}

/// Elements [first, last) of a block.
region elements(block& memory, std::size_t element_size, std::size_t first, std::size_t last) {
    return {memory.data + first * element_size,
            &memory,
            memory.where(),
            true,
            1,
            element_size,
            {last - first},
            {element_size}};
}

copy_kind kind_within(space where) noexcept {
    if (where == space::managed) return copy_kind::automatic;
    return where == space::device ? copy_kind::device_to_device : copy_kind::host_to_host;
}

void copy_elements(block& dst, block& src, std::size_t element_size, std::size_t n,
                   timeline* line) {
    if (n == 0) return;
    run_copy(lower(kind_within(src.where()), elements(dst, element_size, 0, n),
                   elements(src, element_size, 0, n)),
             line);
}

/// Under the checker, memory that nothing has written can be told by its contents.
void poison_if_checking(block& memory, timeline* line) {
    if (!current_settings().check || memory.where() < space::device) return;
    if (line != nullptr && line->capturing()) return; // each replay would do it again
    memory.began_uninitialised = true;
    initialise(memory, memory.bytes, {&poison, 1}, line);
}

void born_now(block& memory, timeline* line) {
    if (line == nullptr || memory.where() == space::host) return;
    memory.uses.born_now(*line);
    journal::note(span_settled{&memory});
}

void note_allocation(const block& memory) {
    journal::note(work_done{"allocate",
                            memory.home && memory.where() != space::host ? "pooled" : "no stream",
                            memory.bytes});
}

bool resize_in_place(block* memory, std::size_t bytes) {
    if (memory == nullptr || !memory->lender || bytes == 0) return false;
    if (bytes < memory->bytes) come_after_uses(*memory, nullptr); // the rest goes at once
    if (!memory->lender->resize_in_place(*memory, bytes)) return false;
    memory->reserved = bytes;
    memory->describe({memory->data, bytes, memory->made_at});
    return true;
}

/// A block to take the place of `old`, with its device, stream, label and declarations. It holds
/// `roomy` elements if that is more than `n` and there is memory for it.
owned_block successor(const block* old, allocation_spec how, std::size_t n, std::size_t roomy,
                      stream_cache* home) {
    if (old != nullptr && (old->bytes != 0 || old->home)) {
        home = old->home.get();
        if (how.params.where != space::host) how.params.device = old->device();
    }
    owned_block next;
    try {
        if (roomy > n) next = allocate_elements(how, roomy, home);
    } catch (const std::bad_alloc&) { // NOLINT(bugprone-empty-catch): the exact size may still fit
    }
    if (!next) next = allocate_elements(how, n, home);
    note_allocation(*next);
    if (old != nullptr) {
        index::set_label(*next, old->label);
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

storage::storage(const allocation_spec& how, const count& n, const void* value, const stream& s) {
    const allocation_params& place = how.params;
    const entry in(maker_of(place.where), n.site, place.where == space::host);
    const std::size_t bytes = byte_size(n, place.element_size);
    stream_cache* const home = home_of(s);
    if (bytes == 0 && home == nullptr) return;

    owned_block memory = allocate_elements(how, n.value, home);
    if (journal::open()) note_allocation(*memory);
    timeline* const line = home != nullptr ? &home->line() : nullptr;
    if (value != nullptr) {
        initialise(*memory, bytes, {static_cast<const std::byte*>(value), place.element_size},
                   line);
    } else if (journal::open()) {
        poison_if_checking(*memory, line);
    }
    hold(memory.release(), n.value, place.element_size);
}

void storage::release() noexcept { detail::release{}(block_); }

void storage::wait(call_site site) const {
    if (block_ == nullptr || block_->where() == space::host || host_function_scope::active())
        return;
    const entry in("wait", site);
    driver(); // throws in a forked child
    block_->uses.await_and_close();
    journal::note(span_awaited{block_});
}

void storage::reserve(const allocation_spec& how, count n, const stream& s) {
    const entry in("reserve", n.site);
    byte_size(n, how.params.element_size);
    if (n.value > capacity_) apply(how, {size_, n.value, size_}, s);
}

void storage::resize(const allocation_spec& how, count n, const void* value, const stream& s) {
    const entry in("resize", n.site);
    byte_size(n, how.params.element_size);
    apply(how, {n.value, n.value, std::min(size_, n.value), value}, s);
}

void storage::resize_discard(const allocation_spec& how, count n, const stream& s) {
    const entry in("resize_discard", n.site);
    byte_size(n, how.params.element_size);
    apply(how, {n.value, n.value, 0}, s);
}

void storage::shrink_to_fit(const allocation_spec& how, const stream& s, call_site site) {
    const entry in("shrink_to_fit", site);
    if (size_ < capacity_) apply(how, {size_, size_, size_, nullptr, true}, s);
}

void storage::apply(const allocation_spec& how, const change& wanted, const stream& s) {
    const std::size_t element_size = how.params.element_size;
    timeline* const line = how.params.where == space::host ? nullptr : line_of(s);
    const bool fits = wanted.room <= capacity_ && !wanted.exact;
    const bool fills = wanted.value != nullptr && wanted.size > wanted.kept;
    if (block_ == nullptr && fits) return;
    if (!fits && line != nullptr && line->capturing()) {
        refuse_capture("giving a span other memory", "Call reserve() before the capture.");
    }
    if (block_ != nullptr && (line == nullptr || !line->capturing()))
        come_after_uses(*block_, line);
    if (how.params.where == space::host && line_of(s) != nullptr && host_functions_pending()) {
        // Only a host function can be using plain memory.
        if (line_of(s)->capturing()) refuse_capture("plain host memory", "Pass no stream.");
        line_of(s)->synchronize();
    }

    owned_block moved;
    if (!fits && !resize_in_place(block_, wanted.room * element_size)) {
        const std::size_t roomy = wanted.exact ? 0 : capacity_ + capacity_ / 2;
        moved = successor(block_, how, wanted.room, roomy, home_of(s));
        if (line != nullptr) moved->uses.order_birth_before(*line); // before it is born again below
        poison_if_checking(*moved, line);
        if (block_ != nullptr) copy_elements(*moved, *block_, element_size, wanted.kept, line);
    }
    block& target = moved ? *moved : *block_;
    if (fills)
        run_fill(elements(target, element_size, wanted.kept, wanted.size), wanted.value, line);
    if (fills || moved) born_now(target, line);

    const owned_block old(moved ? block_ : nullptr);
    if (old) {
        old->ended_by = call::current()->name;
        old->ended_at = call::current()->site;
    }
    hold(moved ? moved.release() : block_, wanted.size, element_size);
}

storage storage::clone(const allocation_spec& how, stream_ref s, call_site site) const {
    const entry in("clone", site);
    allocation_spec same = how;
    if (&access::owned(s) == &no_stream && size_ != 0) same.params.device = block_->device();
    storage result(same, {size_, site}, nullptr, access::owned(s));
    if (size_ == 0) return result;
    copy_elements(*result.block_, *block_, how.params.element_size, size_, call_stream(s));
    born_now(*result.block_, call_stream(s));
    return result;
}

void storage::initialised_on(stream_ref s, call_site site) const {
    const entry in("to_device", site);
    if (size_ != 0) born_now(*block_, call_stream(s));
}

void storage::set_label(space where, std::string_view label) {
    (void)current_settings(); // a bad one must throw here, and not in the destructor
    if (block_ == nullptr) hold(empty_block(where, 0, nullptr).release(), 0, 1);
    index::set_label(*block_, label);
}

std::string_view storage::label() const noexcept {
    return block_ != nullptr ? block_->label : std::string_view();
}

} // namespace ferry::detail
