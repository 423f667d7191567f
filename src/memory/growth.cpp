#include "memory/growth.hpp"

#include "memory/counters.hpp"
#include "memory/reclaim.hpp"
#include "runtime/driver.hpp"
#include "runtime/timeline.hpp"

#include <gsl/util>

#include <unordered_map>

namespace ferry::detail::growth {
namespace {

/// Only whole mappings can be unmapped, so this is how closely shrinking fits. Each one more makes
/// growing slower.
constexpr std::size_t largest_mapping = GiB;

class reservation {
public:
    reservation(int device, std::size_t range) : start_{nullptr, space::device, device} {
        check(driver().memory->page_size(device, page_));
        range_ = round_up(range, page_);
        void* address = nullptr;
        check(driver().memory->reserve_addresses(device, range_, address));
        start_.address = static_cast<std::byte*>(address);
    }
    reservation(const reservation&) = delete;
    reservation& operator=(const reservation&) = delete;
    ~reservation() {
        counters::of(space::device).remove_in_use(in_use_);
        quietly_with_retry([&] {
            shrink(0);
            check(driver().memory->release_addresses(start_, range_));
        });
    }

    [[nodiscard]] void* start() const noexcept { return start_.address; }

    bool resize(std::size_t bytes) {
        if (bytes > range_) return false;
        if (bytes > mapped_) {
            insist(space::device, start_.device, bytes - mapped_, [&] { return grow(bytes); });
        } else {
            shrink(bytes);
        }
        counters::of(space::device).add_in_use(bytes - std::exchange(in_use_, bytes));
        return true;
    }

private:
    /// All or nothing.
    bool grow(std::size_t bytes) {
        const std::size_t before = mappings_.size();
        const auto roll_back = gsl::finally([&] {
            // Nothing can be using these pages yet.
            if (mapped_ < bytes)
                quietly([&] {
                    while (mappings_.size() > before) unmap_last();
                });
        });
        while (mapped_ < bytes) {
            const std::size_t size = round_up(std::min(bytes - mapped_, largest_mapping), page_);
            mappings_.push_back(size);
            const status mapped = driver().memory->map(start_ + mapped_, size);
            if (!mapped.ok()) mappings_.pop_back();
            if (!granted(mapped)) return false;
            mapped_ += size;
            counters::of(space::device).add_reserved(size);
        }
        return true;
    }

    void shrink(std::size_t bytes) {
        const auto has_spare = [&] {
            return !mappings_.empty() && mapped_ - mappings_.back() >= bytes;
        };
        if (has_spare()) quiesce(start_.device); // unmapping under queued work would fault
        while (has_spare()) unmap_last();
    }

    void unmap_last() {
        const std::size_t size = mappings_.back();
        check(driver().memory->unmap(start_ + (mapped_ - size), size));
        mappings_.pop_back();
        mapped_ -= size;
        counters::of(space::device).remove_reserved(size);
    }

    place start_;
    std::size_t page_ = 0;
    std::size_t range_ = 0;
    std::size_t mapped_ = 0;
    std::size_t in_use_ = 0;
    std::vector<std::size_t> mappings_;
};

struct registry {
    std::mutex mutex;
    std::unordered_map<void*, std::unique_ptr<reservation>> by_start;
};

} // namespace

void* create(int device, std::size_t bytes, std::size_t range) {
    device = resolve_device(device);
    if (bytes > capacity_of(device)) throw_out_of_memory(space::device, device, bytes);
    if (range == 0 || range > capacity_of(device)) range = capacity_of(device);
    // A span that has outgrown its range gets room to double.
    auto made = std::make_unique<reservation>(device, bytes > range ? 2 * bytes : range);
    made->resize(bytes);
    void* const start = made->start();
    auto& all = immortal<registry>();
    const std::scoped_lock held(all.mutex);
    all.by_start.emplace(start, std::move(made));
    return start;
}

bool resize(void* start, std::size_t bytes) {
    auto& all = immortal<registry>();
    std::unique_lock held(all.mutex);
    reservation& found = *all.by_start.at(start);
    held.unlock();
    return found.resize(bytes);
}

void destroy(void* start) {
    auto& all = immortal<registry>();
    std::unique_lock held(all.mutex);
    const auto taken = all.by_start.extract(start);
    held.unlock();
}

} // namespace ferry::detail::growth
