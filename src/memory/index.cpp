#include "memory/index.hpp"

#include "memory/arena/arena.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

byte_range range_of(const block& memory) noexcept {
    return range_at(memory.base.address, memory.reserved);
}

template <class Layer> block* search(const Layer& blocks, std::uintptr_t address) noexcept {
    const auto after = blocks.upper_bound(address);
    if (after == blocks.begin()) return nullptr;
    block* const before = std::prev(after)->second;
    return address < range_of(*before).end ? before : nullptr;
}

/// A segment gives way to the block in it at that address, if there is one.
block_ref innermost(block* found, std::uintptr_t address) {
    segment* const split = found != nullptr ? found->as_segment() : nullptr;
    block_ref inside =
        split != nullptr ? split->owner->find(*split, address - bits_of(split->address)) : nullptr;
    return inside ? std::move(inside) : block_ref(found);
}

/// The entries whose blocks meet a range.
template <class Layer> auto meeting(const Layer& blocks, byte_range range) noexcept {
    auto first = blocks.upper_bound(range.begin);
    if (search(blocks, range.begin) != nullptr) --first;
    return std::pair(first, blocks.lower_bound(std::max(range.end, range.begin + 1)));
}

/// Locked pages come before the plain span that they belong to, whatever their size.
auto depth(const block& memory) noexcept {
    return std::pair(memory.where() == space::host, memory.reserved.load());
}

} // namespace

void block_index::insert(block& memory) {
    const std::scoped_lock held(lock_);
    auto room = layers_.begin();
    if (memory.from == origin::external) {
        room = std::find_if(room + 1, layers_.end(), [&](const layer& blocks) {
            const auto [first, last] = meeting(blocks, range_of(memory));
            return first == last;
        });
        if (room == layers_.end()) room = layers_.emplace(room);
        has_external_ = true;
    }
    room->emplace(bits_of(memory.base.address), &memory);
}

void block_index::erase(const block& memory) noexcept {
    const std::scoped_lock held(lock_);
    for (layer& blocks : layers_) {
        const auto [first, last] = blocks.equal_range(bits_of(memory.base.address));
        const auto entry = std::ranges::find(first, last, &memory, &layer::value_type::second);
        if (entry != last) blocks.erase(entry);
    }
    while (layers_.size() > 1 && layers_.back().empty()) layers_.pop_back();
    has_external_ = layers_.size() > 1;
}

block_ref block_index::find(byte_range range) const {
    const std::scoped_lock held(lock_);
    block* start = search(layers_.front(), range.begin);
    block* whole = nullptr;
    for (const layer& blocks : gsl::span(layers_).subspan(1)) {
        block* const found = search(blocks, range.begin);
        if (found == nullptr || !found->is(block_state::live)) continue;
        if (start == nullptr) start = found;
        const bool holds_all = range.end <= range_of(*found).end;
        if (holds_all && (whole == nullptr || depth(*found) <= depth(*whole))) whole = found;
    }
    return innermost(whole != nullptr ? whole : start, range.begin);
}

block* block_index::find_own(const void* address) const noexcept {
    const std::scoped_lock held(lock_);
    return innermost(search(layers_.front(), bits_of(address)), bits_of(address)).get();
}

std::vector<block_ref> block_index::external_within(const footprint& memory) const {
    std::vector<block_ref> found;
    if (!has_external_) return found;
    const std::scoped_lock held(lock_);
    for (const layer& blocks : gsl::span(layers_).subspan(1)) {
        for (auto [entry, last] = meeting(blocks, memory.bounds()); entry != last; ++entry) {
            if (memory.intersects(range_of(*entry->second))) found.emplace_back(entry->second);
        }
    }
    return found;
}

void block_index::set_label(block& memory, std::string_view label) {
    if (label == memory.label()) return;
    const std::scoped_lock held(lock_);
    memory.details().label = label;
}

void block_index::set_segment(block& memory, std::unique_ptr<segment> split) {
    const std::scoped_lock held(lock_);
    memory.details().as_segment = std::move(split);
}

void block_index::for_each(const std::function<void(block&)>& visit) const {
    const std::scoped_lock held(lock_);
    for (const layer& blocks : layers_) {
        for (const auto& [address, memory] : blocks) {
            const segment* const split = memory->as_segment();
            split != nullptr ? split->owner->for_each(*split, visit) : visit(*memory);
        }
    }
}

void block_index::after_fork(bool in_child) noexcept {
    // A child may have none of the other memory, and then gets its addresses for new vectors.
    for (layer& blocks : layers_) {
        if (in_child)
            std::erase_if(blocks, [](const auto& at) { return at.second->where() != space::host; });
    }
    lock_.unlock();
}

} // namespace ferry::inline FERRY_ABI::detail
