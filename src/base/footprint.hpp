#pragma once

#include "base/bytes.hpp"

#include <memory>
#include <vector>

namespace ferry::detail {

/// The memory that an operation touches: one range, or a batch's many. What lies between those may
/// belong to another thread, so it is no part of the footprint.
class footprint {
public:
    footprint(byte_range whole = {}) noexcept : bounds_(whole) {}

    /// From one or more ranges, in any order.
    explicit footprint(std::vector<byte_range> ranges) {
        std::ranges::sort(ranges);
        auto last = ranges.begin();
        for (const byte_range next : ranges) {
            if (next.begin > last->end) *++last = next;
            last->end = std::max(last->end, next.end);
        }
        ranges.erase(last + 1, ranges.end());
        bounds_ = {ranges.front().begin, ranges.back().end};
        parts_ = std::make_shared<const std::vector<byte_range>>(std::move(ranges));
    }

    [[nodiscard]] byte_range bounds() const noexcept { return bounds_; }

    [[nodiscard]] bool intersects(const footprint& other) const noexcept {
        return bounds_.intersects(other.bounds_) &&
               std::ranges::any_of(other.parts(), [mine = parts()](byte_range theirs) {
                   const auto at =
                       std::ranges::upper_bound(mine, theirs.begin, {}, &byte_range::end);
                   return at != mine.end() && at->intersects(theirs);
               });
    }

    friend bool operator==(const footprint&, const footprint&) = default;

private:
    [[nodiscard]] std::span<const byte_range> parts() const noexcept {
        return parts_ ? std::span(*parts_) : std::span(&bounds_, 1);
    }

    byte_range bounds_;
    std::shared_ptr<const std::vector<byte_range>> parts_; ///< Sorted and apart.
};

} // namespace ferry::detail
