#include "memory/foreign.hpp"

namespace ferry::inline FERRY_ABI::detail {

void foreign_uses::note(const footprint& memory, stream_state& stream, sequence_number at) {
    const byte_range bounds = memory.bounds();
    if (bounds.empty()) return;
    const std::scoped_lock held(mutex_);
    auto [entry, last] = by_start_.equal_range(bounds.begin);
    while (entry != last && (entry->second.memory != memory || !entry->second.is_for(stream)))
        ++entry;
    if (entry == last) {
        const std::size_t before = by_start_.size();
        sweep(by_start_, kept_by_sweep_, [](const auto& old) { return old.second.over(); });
        // So that the next sweep can tell which of this stream's are over.
        if (before == kept_by_sweep_ && !stream.is_raw()) stream.ensure_event(stream.now());
        entry = by_start_.emplace(bounds.begin, use{{stream.shared_from_this()}, memory});
        longest_ = std::max(longest_.load(), bounds.end - bounds.begin);
    }
    entry->second.queued = std::max(entry->second.queued, at);
}

byte_range foreign_uses::declarations::remove(byte_range range, bool keep_rest) {
    byte_range all = range;
    auto next = ends_by_begin.upper_bound(range.begin);
    if (next != ends_by_begin.begin() && std::prev(next)->second >= range.begin) --next;
    for (; next != ends_by_begin.end() && next->first <= range.end;
         next = ends_by_begin.erase(next))
        all = all.hull({next->first, next->second});
    if (keep_rest && all.begin < range.begin) ends_by_begin[all.begin] = range.begin;
    if (keep_rest && range.end < all.end) ends_by_begin[range.end] = all.end;
    return all;
}

void foreign_uses::declare(byte_range range, stream_state& stream) {
    if (range.empty()) return;
    const std::scoped_lock held(mutex_);
    sweep(declared_, declared_kept_, [](const auto& old) { return old.second.over(); });
    declarations& mine =
        declared_.try_emplace(stream.id(), declarations{{stream.shared_from_this(), 0, true}, {}})
            .first->second;
    const byte_range merged = mine.remove(range, false);
    mine.ends_by_begin[merged.begin] = merged.end;
    longest_ = std::max<std::size_t>(longest_, 1);
}

void foreign_uses::end_declaration(byte_range range, stream_state& stream) {
    const sequence_number last = stream.now();
    stream.ensure_event(last);
    note(range, stream, last);
    const std::scoped_lock held(mutex_);
    const auto found = declared_.find(stream.id());
    if (found == declared_.end()) return;
    found->second.remove(range, true);
    if (found->second.ends_by_begin.empty()) declared_.erase(found);
}

void foreign_uses::wait(const footprint& memory) {
    if (longest_ == 0) return;
    std::vector<stream_point> unfinished;
    std::unique_lock held(mutex_);
    const auto [begin, end] = memory.bounds();
    auto entry = by_start_.lower_bound(begin - std::min(begin, longest_.load()));
    while (entry != by_start_.end() && entry->first < end) {
        use& earlier = entry->second;
        if (earlier.memory.intersects(memory))
            unfinished.push_back({earlier.stream, earlier.queued});
        entry = earlier.busy() ? std::next(entry) : by_start_.erase(entry);
    }
    for (const auto& [id, one] : declared_) {
        auto next = one.ends_by_begin.upper_bound(begin);
        if (next != one.ends_by_begin.begin()) --next;
        const auto meets = [&](const auto& r) {
            return memory.intersects(byte_range{r.first, r.second});
        };
        if (std::any_of(next, one.ends_by_begin.lower_bound(std::max(end, begin + 1)), meets))
            unfinished.push_back({one.stream, one.until()});
    }
    held.unlock();
    come_after(unfinished, nullptr);
}

host_range_locks::guard::guard(gsl::span<const footprint> memory, bool exclusive)
    : memory_(memory), exclusive_(exclusive) {
    if (memory_.empty()) return;
    host_range_locks& all = *ctx().host_ranges;
    std::unique_lock held(all.mutex_);
    all.queue_.emplace_back(this);
    all.released_.wait(held, [&] {
        return *std::ranges::find_if(all.queue_, [&](const guard* g) {
            return g == this || conflicts_with(*g);
        }) == this;
    });
}

host_range_locks::guard::~guard() {
    if (memory_.empty()) return;
    host_range_locks& all = *ctx().host_ranges;
    const std::scoped_lock held(all.mutex_);
    std::erase(all.queue_, gsl::not_null<const guard*>(this));
    all.released_.notify_all();
}

bool host_range_locks::guard::conflicts_with(const guard& other) const {
    return (exclusive_ || other.exclusive_) &&
           std::ranges::any_of(memory_, [&](const footprint& mine) {
               return std::ranges::any_of(
                   other.memory_, [&](const footprint& theirs) { return mine.intersects(theirs); });
           });
}

} // namespace ferry::inline FERRY_ABI::detail
