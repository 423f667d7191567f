#include "memory/shareable.hpp"

#include "memory/out_of_memory.hpp"
#include "memory/upstream.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

sharing_ops& sharing() {
    if (!driver().sharing) raise(failure::unsupported, "sharing memory between processes");
    return *driver().sharing;
}

std::size_t whole_pages(std::size_t bytes) { return round_up(bytes, sharing().page_size()); }

descriptor duplicate_or_fail(int number) try {
    return duplicate(number);
} catch (const std::system_error& refused) {
    fail(errc::misuse, "descriptor ", number, " cannot be used: ", refused.code().message(), '.');
}

} // namespace

class shareable_mappings::mapping {
public:
    mapping(descriptor memory, std::size_t bytes)
        : name(std::move(memory)), mapped(whole_pages(bytes)), start(sharing().map(name, mapped)) {}
    mapping(mapping&&) = delete;

    ~mapping() {
        retry_once([&] {
            synchronize_device(start.device); // unmapping under queued work would fault
            sharing().unmap(start, mapped);
        });
        if (in_use_ == 0) return;
        ctx().counters->add_in_use(space::device, start.device, -in_use_);
        ctx().counters->add_reserved(space::device, -mapped);
        ctx().counters->refund(start.device, mapped);
    }

    void count_as_own(std::size_t bytes) noexcept {
        ctx().counters->add_in_use(space::device, start.device, in_use_ = bytes);
        ctx().counters->add_reserved(space::device, mapped);
    }

    const descriptor name;
    const std::size_t mapped;
    const typed_pointer start;

private:
    std::size_t in_use_ = 0;
};

shareable_mappings::shareable_mappings() = default;
shareable_mappings::~shareable_mappings() = default;

typed_pointer shareable_mappings::create(int device, std::size_t bytes) {
    device = resolve_device(device);
    const std::size_t size = whole_pages(bytes);
    if (size > largest_allocation(space::device, device))
        throw_out_of_memory(space::device, device, size);
    std::unique_ptr<mapping> made;
    const auto make = [&] {
        made = std::make_unique<mapping>(sharing().create(device, size), bytes);
    };
    allocate_or_reclaim(space::device, device, size,
                        [&](bool) { return ctx().counters->charge(device, size, make); });
    made->count_as_own(bytes);
    return add(std::move(made));
}

typed_pointer shareable_mappings::open(int given, std::size_t bytes) {
    return add(std::make_unique<mapping>(duplicate_or_fail(given), bytes));
}

typed_pointer shareable_mappings::add(std::unique_ptr<mapping> made) {
    const typed_pointer start = made->start;
    const std::scoped_lock held(mutex_);
    by_start_.emplace(start.address, std::move(made));
    return start;
}

descriptor shareable_mappings::share(const void* start, std::size_t bytes) {
    const std::size_t size = whole_pages(bytes);
    const std::scoped_lock held(mutex_);
    const mapping& found = *by_start_.at(start);
    if (found.mapped != size) // CUDA maps only the whole
        fail(errc::misuse, "the span has spare capacity. Call shrink_to_fit() first.");
    return duplicate_or_fail(found.name.get());
}

void shareable_mappings::destroy(const void* start) {
    std::unique_lock held(mutex_);
    const auto taken = by_start_.extract(start);
    held.unlock();
}

} // namespace ferry::inline FERRY_ABI::detail
