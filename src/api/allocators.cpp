// The allocators: ferry's own, and users' as owners see them.

#include "api/entry.hpp"
#include "memory/growable.hpp"
#include "memory/index.hpp"
#include "streams/deferred_frees.hpp"
#include "transfer/submission.hpp"

#include <bit>

namespace ferry::inline FERRY_ABI::detail {
namespace {

stream stand_in(stream_arena& home) { return access::wrap(new stream_link{home.share(), false}); }

/// Orders another stream after the block's allocation. With `is_last`, all of that stream's work so
/// far counts as a use.
void share_with(stream_ref user, block& memory, bool is_last) {
    if (!user) return;
    if (memory.home && memory.home->stream().handle().native == user.native()) {
        // That stream's order is enough, unless a graph will use an older block again.
        stream_state& home = memory.home->stream();
        if (!is_last || !home.capturing() || home.is_in_capture(memory.made_in_capture())) return;
    }
    const operand used{{{memory.data, memory.where(), memory.device()}, &memory, memory.where()}};
    const std::array operands{&used};
    const call_stream on(user);
    submission(on, operands, static_cast<stream_state*>(on)->device())
        .finish({"-", "-", 0}, is_last);
}

class user_allocator final : public external_owner {
public:
    user_allocator(const allocation_spec& spec, stream_arena* home)
        : allocator_(spec.erase(spec.allocator)), element_size_(spec.params.element_size) {
        if (home != nullptr && allocator_->stream_ordered()) home_.emplace(stand_in(*home));
    }

    [[nodiscard]] bool stream_ordered() const noexcept override { return home_.has_value(); }

    std::byte* allocate(std::size_t n) {
        return static_cast<std::byte*>(allocator_->allocate(n, home()));
    }
    void deallocate(std::byte* data, std::size_t n) { allocator_->deallocate(data, n, home()); }

    void deallocate(const block& memory) override {
        deallocate(memory.base.address, memory.reserved / element_size_);
    }
    bool resize_in_place(const block& memory, std::size_t bytes) override {
        return allocator_->resize_in_place(memory.data, memory.bytes / element_size_,
                                           bytes / element_size_);
    }

private:
    [[nodiscard]] const stream* home() const { return home_ ? &*home_ : nullptr; }

    std::unique_ptr<erased_allocator> allocator_;
    std::size_t element_size_;
    std::optional<stream> home_;
};

} // namespace

owned_block allocate_from_user(const allocation_spec& spec, std::size_t n, stream_arena* home) {
    const space where = spec.params.where;
    const std::size_t bytes = n * spec.params.element_size;
    if (n == 0) return empty_block(where, 0, home);
    call::current()->device = home != nullptr ? home->stream().device() : spec.params.device;

    auto* const user = new user_allocator(spec, home);
    std::unique_ptr<external_owner> owner(user);
    if (home != nullptr && where != space::host && !user->stream_ordered() &&
        home->stream().capturing())
        refuse_capture("a span from an allocator that takes no stream",
                       "Make it before the capture.");
    typed_pointer start{user->allocate(n), where};
    if (start.address == nullptr) throw_out_of_memory(where, 0, bytes);
    try {
        if (where != space::host)
            start.device = resolve_device(
                resolve(bytes_region(start.address, where, 1), "the allocator's memory").at.device);
        return adopt_block(owner, start, bytes, home,
                           user->stream_ordered() ? &home->stream() : nullptr);
    } catch (...) {
        user->deallocate(start.address, n);
        throw;
    }
}

void* allocate(const allocation_params& params, count n, const stream& s) {
    const entry in("allocate", n.site, entry::for_space(params.where));
    const std::size_t bytes = byte_size(n, params.element_size);
    if (bytes == 0) return nullptr;
    owned_block memory = allocate_block(params, bytes, home_of(s));
    notify(&observer::allocated, *memory);
    return memory.release()->data;
}

void deallocate(void* data, const stream& s) noexcept {
    if (call::interrupted()) return;
    const owned_block memory(ctx().index->find_own(data));
    if (!memory || memory->where() == space::host || access::link(s) == nullptr || ctx().forked)
        return;
    ignore_errors([&] { memory->uses.declare(access::link(s)->arena->stream(), 0); });
}

stream stand_in_for(const stream& s, call_site site) {
    const entry in("memory_resource", site);
    return stand_in(*home_of(s));
}

void* allocate_for(stream_ref user, std::size_t bytes, std::size_t alignment, const stream& home) {
    const entry in("memory_resource", call_site::unknown());
    if (!std::has_single_bit(alignment) || alignment > GiB)
        fail(errc::out_of_range, "the alignment is ", alignment,
             ". Use a power of two, up to 2^30.");
    if (byte_size(bytes, 1) == 0) return nullptr;
    stream_arena* const pool = home_of(home);
    const bool at_home = user && pool->stream().handle().native == user.native();
    owned_block memory = allocate_block({space::device, pool->stream().device(), 1, alignment},
                                        bytes, user ? pool : nullptr, at_home);
    notify(&observer::allocated, *memory);
    share_with(user, *memory, false);
    return memory.release()->data;
}

void deallocate_after(stream_ref user, void* data) noexcept {
    if (call::interrupted()) return;
    const owned_block memory(ctx().index->find_own(data));
    if (!memory) return;
    // With no stream, or one that cannot be asked, the free waits for the device.
    memory->exported = (!user && memory->home) || !ignore_errors([&] {
                           const entry in("memory_resource", call_site::unknown());
                           share_with(user, *memory, true);
                       });
}

void* reserve_growable(const allocation_params& params, count n, std::size_t max_bytes) {
    const allocator_entry in("growable_allocator", n.site, params.device);
    return ctx().growable->create(in.device, byte_size(n, params.element_size), max_bytes);
}

bool resize_growable(void* data, std::size_t bytes) { return ctx().growable->resize(data, bytes); }

void release_growable(void* data) noexcept {
    clean_up([data] { ctx().growable->destroy(data); });
}

} // namespace ferry::inline FERRY_ABI::detail
