#include "memory/growable.hpp"

#include "memory/out_of_memory.hpp"
#include "memory/upstream.hpp"

#include <gsl/util>

namespace ferry::inline FERRY_ABI::detail {
namespace {

virtual_memory_ops& pages() {
    if (!driver().virtual_memory) raise(failure::unsupported, "virtual memory");
    return *driver().virtual_memory;
}

} // namespace

class growable_ranges::reservation {
public:
    reservation(int device, std::size_t range) : start_{nullptr, space::device, device} {
        page_ = pages().page_size(device);
        range_ = round_up(range, page_);
        const auto reserve = [&] {
            start_.address = static_cast<std::byte*>(pages().reserve_addresses(device, range_));
        };
        if (fits_in_memory(reserve)) return;
        throw out_of_memory(in_this_call(
            text("out of addresses: this span would reserve ", in_bytes{range_},
                 " of them to grow in. Give each growable_allocator a smaller max_bytes.")));
    }
    reservation(reservation&&) = delete;
    ~reservation() {
        ctx().counters->add_in_use(space::device, start_.device, -in_use_);
        retry_once([&] {
            shrink(0);
            pages().release_addresses(start_, range_);
        });
    }

    [[nodiscard]] void* start() const noexcept { return start_.address; }

    bool resize(std::size_t bytes) {
        if (bytes > range_) return false;
        if (bytes > mapped_) {
            allocate_or_reclaim(space::device, start_.device, bytes - mapped_,
                                [&](bool) { return grow(bytes); });
        } else {
            shrink(bytes);
        }
        ctx().counters->add_in_use(space::device, start_.device,
                                   bytes - std::exchange(in_use_, bytes));
        return true;
    }

private:
    /// All or nothing.
    bool grow(std::size_t bytes) {
        const std::size_t before = mappings_.size();
        const auto roll_back = gsl::finally([&] {
            // Nothing can be using these pages yet.
            ignore_errors([&] {
                while (mapped_ < bytes && mappings_.size() > before) unmap_last();
            });
        });
        while (mapped_ < bytes) {
            const std::size_t size =
                round_up(std::min(bytes - mapped_, threshold::max_mapping_bytes), page_);
            mappings_.reserve(std::bit_ceil(mappings_.size() + 1));
            if (!ctx().counters->charge(start_.device, size,
                                        [&] { pages().map(start_ + mapped_, size); }))
                return false;
            mappings_.push_back(size);
            mapped_ += size;
            ctx().counters->add_reserved(space::device, size);
        }
        return true;
    }

    void shrink(std::size_t bytes) {
        const auto has_spare = [&] {
            return !mappings_.empty() && mapped_ - mappings_.back() >= bytes;
        };
        if (has_spare())
            synchronize_device(start_.device); // unmapping under queued work would fault
        while (has_spare()) unmap_last();
    }

    void unmap_last() {
        const std::size_t size = mappings_.back();
        pages().unmap(start_ + (mapped_ - size), size);
        mappings_.pop_back();
        mapped_ -= size;
        ctx().counters->add_reserved(space::device, -size);
        ctx().counters->refund(start_.device, size);
    }

    typed_pointer start_;
    std::size_t page_ = 0;
    std::size_t range_ = 0;
    std::size_t mapped_ = 0;
    std::size_t in_use_ = 0;
    std::vector<std::size_t> mappings_;
};

growable_ranges::growable_ranges() = default;
growable_ranges::~growable_ranges() = default;

void* growable_ranges::create(int device, std::size_t bytes, std::size_t range) {
    device = resolve_device(device);
    const std::size_t capacity = ctx().memory[device].capacity;
    if (bytes > capacity) throw_out_of_memory(space::device, device, bytes);
    if (range == 0 || range > capacity) range = capacity;
    // A span that has outgrown its range gets room to double.
    auto made = std::make_unique<reservation>(device, bytes > range ? 2 * bytes : range);
    made->resize(bytes);
    const std::scoped_lock held(mutex_);
    return by_start_.emplace(made->start(), std::move(made)).first->first;
}

bool growable_ranges::resize(void* start, std::size_t bytes) {
    std::unique_lock held(mutex_);
    reservation& found = *by_start_.at(start);
    held.unlock();
    return found.resize(bytes);
}

void growable_ranges::destroy(void* start) {
    std::unique_lock held(mutex_);
    const auto taken = by_start_.extract(start);
    held.unlock();
}

} // namespace ferry::inline FERRY_ABI::detail
