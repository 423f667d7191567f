#pragma once

// `__device__` and `__constant__` variables. On the host, such a name stands for a shadow that no
// kernel sees.

#include "backend/backend.hpp"

#include <mutex>
#include <unordered_map>

namespace ferry::inline FERRY_ABI::detail {

class symbol_table {
public:
    /// Whether a static variable is such a shadow. The runtime is asked once for each.
    bool has(const void* variable, runtime_lookup find);

private:
    std::mutex mutex_;
    std::unordered_map<const void*, bool> answers_;
};

/// Throws if plain memory begins at a shadow.
void refuse_device_variable(const void* start, runtime_lookup find, std::string_view role);

/// Throws if it is no device variable.
void* address_of_variable(const void* variable, std::size_t bytes, runtime_lookup find, int device);

} // namespace ferry::inline FERRY_ABI::detail
