#include "memory/arena/heap.hpp"

#include <gsl/assert>

namespace ferry::inline FERRY_ABI::detail {

inline heap::bin_number heap::bin_of(std::size_t bytes) const noexcept {
    const auto top_bit = static_cast<unsigned>(std::bit_width(bytes)) - 1;
    return {top_bit - static_cast<unsigned>(std::countr_zero(min_bytes_)),
            static_cast<unsigned>(bytes >> (top_bit - bin_bits)) % bins_per_level};
}

inline void heap::insert(range* free) noexcept {
    free->is_free = true;
    if (free->is_idle_segment()) idle_ += free->bytes;
    if (free->bytes < min_bytes_) return;
    const auto [high, low] = bin_of(free->bytes);
    free->previous = nullptr;
    free->next = std::exchange(levels_[high].bins[low], free);
    if (free->next != nullptr) free->next->previous = free;
    levels_[high].filled |= 1U << low;
    filled_ |= std::uint64_t{1} << high;
}

inline void heap::remove(range* free) noexcept {
    if (free->is_idle_segment()) idle_ -= free->bytes;
    free->is_free = false;
    if (free->bytes < min_bytes_) return;
    if (free->next != nullptr) free->next->previous = free->previous;
    if (free->previous != nullptr) return void(free->previous->next = free->next);
    const auto [high, low] = bin_of(free->bytes);
    levels_[high].bins[low] = free->next;
    if (free->next != nullptr) return;
    levels_[high].filled &= ~(1U << low);
    if (levels_[high].filled == 0) filled_ &= ~(std::uint64_t{1} << high);
}

inline heap::range* heap::find_fit(std::size_t bytes) const noexcept {
    const auto [high, low] = bin_of(bytes);
    if (high >= levels_.size()) return nullptr;
    // Any range of a higher bin is large enough. One of the request's own may not be.
    range* own = levels_[high].bins[low];
    if (own != nullptr && own->bytes >= bytes) return own;
    if (const std::uint32_t above = levels_[high].filled & (~1U << low); above != 0)
        return levels_[high].bins[static_cast<unsigned>(std::countr_zero(above))];
    if (const std::uint64_t above = filled_ & (~std::uint64_t{1} << high); above != 0) {
        const level& next = levels_[static_cast<unsigned>(std::countr_zero(above))];
        return next.bins[static_cast<unsigned>(std::countr_zero(next.filled))];
    }
    // Only a new segment is left, which costs far more than this walk.
    while (own != nullptr && own->bytes < bytes) own = own->next;
    return own;
}

inline void heap::absorb_next(range* first) noexcept {
    range* const second = first->after;
    first->bytes += second->bytes;
    first->after = second->after;
    if (first->after != nullptr) first->after->before = first;
    second->next = std::exchange(spare_, second);
}

void heap::ensure_spare() {
    if (spare_ != nullptr) return;
    const std::size_t count = std::size_t{4} << std::min<std::size_t>(records_.size(), 8);
    for (range& fresh : records_.emplace_back(count)) fresh.next = std::exchange(spare_, &fresh);
}

heap::range* heap::add_segment(segment* whole, std::size_t bytes) {
    Expects(bytes >= min_bytes_);
    levels_.resize(std::max<std::size_t>(levels_.size(), bin_of(bytes).level + 1));
    ensure_spare();
    range* const all = std::exchange(spare_, spare_->next);
    *all = {whole, 0, bytes, false, nullptr, nullptr, nullptr, nullptr};
    held_ += bytes;
    insert(all);
    return all;
}

void heap::remove_segment(range* idle) noexcept {
    Expects(idle->is_idle_segment());
    remove(idle);
    held_ -= idle->bytes;
    idle->next = std::exchange(spare_, idle);
    if (held_ != 0) return;
    spare_ = nullptr;
    records_.clear();
}

heap::range* heap::allocate(std::size_t bytes) {
    Expects(bytes >= min_bytes_);
    range* const found = find_fit(bytes);
    if (found == nullptr) return nullptr;
    if (spare_ == nullptr) ensure_spare();
    remove(found);
    if (found->bytes == bytes) return found;
    range* const rest = std::exchange(spare_, spare_->next);
    *rest = {found->whole,
             found->offset + bytes,
             found->bytes - bytes,
             false,
             found,
             found->after,
             nullptr,
             nullptr};
    if (rest->after != nullptr) rest->after->before = rest;
    found->after = rest;
    found->bytes = bytes;
    insert(rest);
    return found;
}

heap::range* heap::deallocate(range* used) noexcept {
    Expects(!used->is_free);
    if (used->after != nullptr && used->after->is_free) {
        remove(used->after);
        absorb_next(used);
    }
    if (used->before != nullptr && used->before->is_free) {
        used = used->before;
        remove(used);
        absorb_next(used);
    }
    insert(used);
    return used;
}

} // namespace ferry::inline FERRY_ABI::detail
