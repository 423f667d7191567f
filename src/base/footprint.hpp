#pragma once

#include "base/bytes.hpp"

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

namespace ferry::inline FERRY_ABI::detail {

/// The memory that an operation touches: one range, or a batch's many. What lies between those may
/// belong to another thread, so it is no part of the footprint.
class footprint {
public:
    footprint(byte_range whole = {}) noexcept : bounds_(whole) {}

    /// The ranges may come in any order.
    void add(byte_range range) {
        // A list that has been sorted, or that a copy shares, never changes again.
        if (!parts_ || parts_.use_count() > 1 || parts_->added.empty()) {
            auto fresh = std::make_shared<part_list>();
            if (!bounds_.empty()) fresh->added.assign(parts().begin(), parts().end());
            parts_ = std::move(fresh);
        }
        parts_->added.push_back(range);
        bounds_ = bounds_.hull(range);
    }

    [[nodiscard]] byte_range bounds() const noexcept { return bounds_; }

    [[nodiscard]] bool intersects(const footprint& other) const {
        return bounds_.intersects(other.bounds_) &&
               std::ranges::any_of(other.parts(), [mine = parts()](byte_range theirs) {
                   const auto at =
                       std::ranges::upper_bound(mine, theirs.begin, {}, &byte_range::end);
                   return at != mine.end() && at->intersects(theirs);
               });
    }

    friend bool operator==(const footprint&, const footprint&) = default;

private:
    struct part_list {
        std::deque<byte_range> added;
        std::once_flag once;
        std::vector<byte_range> merged;
    };

    /// Sorted and apart. Most batches never meet another footprint's bounds, and never pay for
    /// that.
    [[nodiscard]] std::span<const byte_range> parts() const {
        if (!parts_) return {&bounds_, 1};
        std::call_once(parts_->once, [&list = *parts_] {
            std::ranges::sort(list.added);
            for (const byte_range next : std::exchange(list.added, {})) {
                if (list.merged.empty() || next.begin > list.merged.back().end)
                    list.merged.push_back(next);
                list.merged.back() = list.merged.back().hull(next);
            }
        });
        return parts_->merged;
    }

    byte_range bounds_;
    std::shared_ptr<part_list> parts_;
};

} // namespace ferry::inline FERRY_ABI::detail
