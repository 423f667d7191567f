#include "memory/foreign.hpp"

namespace ferry::inline FERRY_ABI::detail {

void foreign_uses::enter(const footprint& memory, stream_state& stream, sequence_number at,
                         bool declared) {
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
    use& mine = entry->second;
    mine.queued = std::max(mine.queued, at);
    mine.open = mine.declared = mine.declared || declared;
}

void foreign_uses::wait(const footprint& memory) {
    if (longest_ == 0) return;
    std::vector<stream_point> unfinished;
    std::unique_lock held(mutex_);
    const auto [begin, end] = memory.bounds();
    auto entry = by_start_.lower_bound(begin - std::min(begin, longest_.load()));
    while (entry != by_start_.end() && entry->first < end) {
        use& earlier = entry->second;
        if (earlier.memory.intersects(memory)) {
            earlier.close();
            earlier.declared = false;
            unfinished.push_back({earlier.stream, earlier.queued});
        }
        entry = earlier.busy() ? std::next(entry) : by_start_.erase(entry);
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
