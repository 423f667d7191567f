#pragma once

#include "backend/backend.hpp"

#include <map>
#include <mutex>

namespace ferry::inline FERRY_ABI::detail {

/// Answers `locate` for a platform that cannot say what an address is.
class address_book {
public:
    /// False, with nothing noted, if the range meets one that is there.
    bool add(typed_pointer start, std::size_t bytes) {
        const std::scoped_lock held(mutex_);
        const auto next = by_end_.upper_bound(start.address);
        if (next != by_end_.end() && next->second.address < start.address + bytes) return false;
        by_end_.emplace(start.address + bytes, start);
        return true;
    }

    /// Forgets the range that starts here, and gives its size.
    std::size_t remove(const std::byte* start) noexcept {
        const std::scoped_lock held(mutex_);
        const auto found = by_end_.upper_bound(start);
        const auto bytes = static_cast<std::size_t>(found->first - start);
        by_end_.erase(found);
        return bytes;
    }

    [[nodiscard]] pointer_info find(const void* address) const noexcept {
        const auto* const at = static_cast<const std::byte*>(address);
        const std::scoped_lock held(mutex_);
        const auto found = by_end_.upper_bound(at);
        if (found == by_end_.end() || at < found->second.address) return {};
        return {found->second.where, found->second.device, found->first};
    }

private:
    mutable std::mutex mutex_;
    std::map<const std::byte*, typed_pointer> by_end_;
};

} // namespace ferry::inline FERRY_ABI::detail
