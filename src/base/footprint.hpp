#pragma once

#include "base/bytes.hpp"

#include <memory>
#include <mutex>
#include <vector>

namespace ferry::detail {

/// The memory that an operation touches: one range, or a batch's many. What lies between those may
/// belong to another thread, so it is no part of the footprint.
class footprint {
public:
    footprint(byte_range whole = {}) noexcept : bounds_(whole) {}

    /// The ranges may come in any order.
    footprint(byte_range bounds, const std::vector<byte_range>& ranges) : bounds_(bounds) {
        if (ranges.size() > 1) (parts_ = std::make_shared<part_list>())->ranges = ranges;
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
        std::once_flag merged;
        std::vector<byte_range> ranges;
    };

    /// Sorted and apart. Most batches never meet another footprint's bounds, and never pay for
    /// that.
    [[nodiscard]] std::span<const byte_range> parts() const {
        if (!parts_) return {&bounds_, 1};
        std::call_once(parts_->merged, [&ranges = parts_->ranges] {
            std::ranges::sort(ranges);
            auto last = ranges.begin();
            for (const byte_range next : ranges) {
                if (next.begin > last->end) *++last = next;
                last->end = std::max(last->end, next.end);
            }
            ranges.erase(last + 1, ranges.end());
        });
        return parts_->ranges;
    }

    byte_range bounds_;
    std::shared_ptr<part_list> parts_;
};

} // namespace ferry::detail
