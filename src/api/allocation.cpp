// The allocators: ferry's own, and users' as owners see them.

#include "api/allocation.hpp"

#include "api/entry.hpp"
#include "memory/growth.hpp"
#include "memory/index.hpp"
#include "memory/reclaim.hpp"
#include "runtime/janitor.hpp"
#include "transfer/operand.hpp"

#include <ferry/growable_allocator.hpp>

#include <optional>

namespace ferry::detail {
namespace {

class user_lender final : public lender {
public:
    user_lender(const allocation_spec& how, stream_cache* home)
        : allocator_(how.erase(how.allocator)), element_size_(how.params.element_size) {
        if (home != nullptr && allocator_->stream_ordered()) {
            home_.emplace(access::wrap(
                new stream_link{home->shared_from_this(), std::make_shared<mailbox>(), false}));
        }
    }

    [[nodiscard]] bool stream_ordered() const noexcept override { return home_.has_value(); }

    std::byte* allocate(std::size_t n) {
        return static_cast<std::byte*>(allocator_->allocate(n, home()));
    }
    void deallocate(std::byte* data, std::size_t n) { allocator_->deallocate(data, n, home()); }

    void take_back(const block& memory) override {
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

/// Checks what a user's allocator gave, and finds its device.
place verified(std::byte* data, const allocation_params& wanted, std::size_t bytes) {
    if (data == nullptr) throw_out_of_memory(wanted.where, 0, bytes);
    if (wanted.where == space::host) return {data};
    const region claim{data, nullptr, wanted.where, true, 1, 1, {1}, {1}};
    return {data, wanted.where, resolve_device(resolve(claim, "the allocator's memory").at.device)};
}

} // namespace

owned_block allocate_from_user(const allocation_spec& how, std::size_t n, stream_cache* home) {
    const allocation_params& wanted = how.params;
    const std::size_t bytes = n * wanted.element_size;
    if (n == 0) return empty_block(wanted.where, 0, home);
    call::current()->device = home != nullptr ? home->line().device() : wanted.device;

    auto owner = std::make_unique<user_lender>(how, home);
    if (home != nullptr && wanted.where != space::host && !owner->stream_ordered() &&
        home->line().capturing()) {
        refuse_capture("a span from an allocator that takes no stream",
                       "Make it before the capture.");
    }
    std::byte* const data = owner->allocate(n);
    place start;
    try {
        start = verified(data, wanted, bytes);
    } catch (...) {
        if (data != nullptr) owner->deallocate(data, n);
        throw;
    }
    return adopt_block(std::move(owner), start, bytes, home);
}

void* allocate(const allocation_params& place, count n, const stream& s) {
    const entry in("allocate", n.site, place.where == space::host);
    const std::size_t bytes = byte_size(n, place.element_size);
    return bytes == 0 ? nullptr : allocate_block(place, bytes, home_of(s)).release()->data;
}

void deallocate(void* data, const stream& s) noexcept {
    const owned_block memory(index::find_own(data));
    if (!memory || memory->where() == space::host || access::link(s) == nullptr) return;
    if (driver_lost_to_fork()) return;
    quietly([&] { memory->uses.declare(*line_of(s), false); });
}

void* reserve_growable(const allocation_params& place, count n, std::size_t max_bytes) {
    const call* const outer = call::current();
    const entry in("growable_allocator", outer != nullptr ? outer->site : n.site);
    const int device =
        place.device == current_device && outer != nullptr ? outer->device : place.device;
    return growth::create(device, byte_size(n, place.element_size), max_bytes);
}

bool resize_growable(void* data, std::size_t bytes) { return growth::resize(data, bytes); }

void release_growable(void* data) noexcept {
    clean_up([data] { growth::destroy(data); });
}

} // namespace ferry::detail
