#pragma once

#include "backend/backend.hpp"

#include <mutex>
#include <unordered_map>

namespace ferry::inline FERRY_ABI::detail {

/// This process's mappings of memory that processes share.
class shareable_mappings {
public:
    shareable_mappings();
    ~shareable_mappings();

    /// New memory, which counts in this process's stats and against its limit.
    typed_pointer create(int device, std::size_t bytes);
    /// Another's, which does not. The descriptor stays the caller's.
    typed_pointer open(int given, std::size_t bytes);
    /// Throws unless `open` would take the result with that size.
    [[nodiscard]] descriptor share(const void* start, std::size_t bytes);
    /// Waits for the device.
    void destroy(const void* start);

private:
    class mapping;

    typed_pointer add(std::unique_ptr<mapping> made);

    std::mutex mutex_;
    std::unordered_map<const void*, std::unique_ptr<mapping>> by_start_;
};

} // namespace ferry::inline FERRY_ABI::detail
