#include "memory/arena/heap.hpp"

#include <gsl/assert>

namespace ferry::inline FERRY_ABI::detail {

inline unsigned heap::bin_of(std::size_t bytes) const noexcept {
    const unsigned shift = static_cast<unsigned>(std::bit_width(bytes | 1U << bin_bits)) - 1;
    const unsigned bin =
        ((shift - min_bits_) << bin_bits) + static_cast<unsigned>(bytes >> (shift - bin_bits));
    return bin * static_cast<unsigned>(bytes >> min_bits_ != 0);
}

inline void heap::insert(range* free) noexcept {
    const unsigned bin = bin_of(free->bytes);
    free->link = &bins_[bin];
    idle_ += free->bytes * static_cast<std::size_t>(free->is_idle_segment());
    free->next = std::exchange(*free->link, free);
    free->next->link = &free->next;
    filled_[bin / word_bits] |= std::uint64_t{1} << bin % word_bits;
    filled_words_ |= std::uint64_t{1} << bin / word_bits;
}

inline void heap::remove(range* free) noexcept {
    idle_ -= free->bytes * static_cast<std::size_t>(free->is_idle_segment());
    *free->link = free->next;
    free->next->link = std::exchange(free->link, nullptr);
    const unsigned bin = bin_of(free->bytes);
    const unsigned word = bin / word_bits;
    filled_[word] ^= static_cast<std::uint64_t>(bins_[bin] == &end_) << bin % word_bits;
    filled_words_ ^= static_cast<std::uint64_t>(filled_[word] == 0) << word;
}

inline heap::range* heap::find_fit(std::size_t bytes) const noexcept {
    const unsigned bin = bin_of(bytes);
    if (bin >= bins_.size()) return nullptr;
    // Any range of a higher bin is large enough. One of the request's own may not be.
    range* own = bins_[bin];
    const unsigned least = bin + static_cast<unsigned>(own->bytes < bytes);
    const unsigned word = least / word_bits;
    const std::uint64_t near = filled_[word] & ~std::uint64_t{0} << least % word_bits;
    const std::uint64_t words = filled_words_ & ~static_cast<std::uint64_t>(near == 0) << word;
    if (words != 0) {
        const auto first = static_cast<unsigned>(std::countr_zero(words));
        const std::uint64_t bits = near | filled_[first] * static_cast<std::uint64_t>(near == 0);
        return bins_[first * word_bits + static_cast<unsigned>(std::countr_zero(bits))];
    }
    // Only a new segment is left, which costs far more than this walk.
    while (own != &end_ && own->bytes < bytes) own = own->next;
    return own != &end_ ? own : nullptr;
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
    Expects(bin_of(bytes) != 0);
    if (bin_of(bytes) >= bins_.size()) {
        bins_.resize(bin_of(bytes) + 1, &end_);
        for (range*& first : bins_) first->link = &first;
    }
    ensure_spare();
    range* const all = std::exchange(spare_, spare_->next);
    *all = {whole, 0, bytes, nullptr, nullptr};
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
    Expects(bytes >> min_bits_ != 0);
    range* const found = find_fit(bytes);
    if (found == nullptr) return nullptr;
    if (spare_ == nullptr) ensure_spare();
    remove(found);
    if (found->bytes == bytes) return found;
    range* const rest = std::exchange(spare_, spare_->next);
    *rest = {found->whole, found->offset + bytes, found->bytes - bytes, found, found->after};
    if (rest->after != nullptr) rest->after->before = rest;
    found->after = rest;
    found->bytes = bytes;
    insert(rest);
    return found;
}

heap::range* heap::deallocate(range* used) noexcept {
    Expects(!used->is_free());
    if (used->after != nullptr && used->after->is_free()) {
        remove(used->after);
        absorb_next(used);
    }
    if (used->before != nullptr && used->before->is_free()) {
        used = used->before;
        remove(used);
        absorb_next(used);
    }
    insert(used);
    return used;
}

} // namespace ferry::inline FERRY_ABI::detail
