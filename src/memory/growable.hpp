#pragma once

#include "backend/backend.hpp"

#include <mutex>
#include <unordered_map>

namespace ferry::inline FERRY_ABI::detail {

/// Device memory that grows in place: addresses reserved once, and pages mapped as needed.
class growable_ranges {
public:
    growable_ranges();
    ~growable_ranges();

    /// It can grow in place to `range`, where 0 is the size of the device, or to twice `bytes` if
    /// that is past `range` already.
    void* create(int device, std::size_t bytes, std::size_t range);

    /// False if `bytes` is past the range. If it throws, nothing has changed.
    /// It waits for the device before it unmaps anything, as does `destroy`.
    bool resize(void* start, std::size_t bytes);
    void destroy(void* start);

private:
    class reservation;
    std::mutex mutex_;
    std::unordered_map<void*, std::unique_ptr<reservation>> by_start_;
};

} // namespace ferry::inline FERRY_ABI::detail
