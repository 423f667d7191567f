// The allocators: ferry's own, and users' as owners see them.

#include "api/entry.hpp"
#include "memory/growable.hpp"
#include "memory/index.hpp"
#include "streams/deferred_frees.hpp"
#include "transfer/operand.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

class user_allocator final : public external_owner {
public:
    user_allocator(const allocation_spec& spec, stream_arena* home)
        : allocator_(spec.erase(spec.allocator)), element_size_(spec.params.element_size) {
        if (home != nullptr && allocator_->stream_ordered())
            home_.emplace(access::wrap(new stream_link{home->share(), false}));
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
    return bytes == 0 ? nullptr : allocate_block(params, bytes, home_of(s)).release()->data;
}

void deallocate(void* data, const stream& s) noexcept {
    if (call::interrupted()) return;
    const owned_block memory(ctx().index->find_own(data));
    if (!memory || memory->where() == space::host || access::link(s) == nullptr || ctx().forked)
        return;
    ignore_errors([&] { memory->uses.declare(access::link(s)->arena->stream(), 0); });
}

void* reserve_growable(const allocation_params& params, count n, std::size_t max_bytes) {
    const call* const outer = call::current();
    const entry in("growable_allocator", outer != nullptr ? outer->site : n.site);
    const int device =
        params.device == current_device && outer != nullptr ? outer->device : params.device;
    return ctx().growable->create(device, byte_size(n, params.element_size), max_bytes);
}

bool resize_growable(void* data, std::size_t bytes) { return ctx().growable->resize(data, bytes); }

void release_growable(void* data) noexcept {
    clean_up([data] { ctx().growable->destroy(data); });
}

} // namespace ferry::inline FERRY_ABI::detail
