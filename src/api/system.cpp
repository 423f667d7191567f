#include <ferry/system.hpp>

#include "api/entry.hpp"
#include "diagnostics/diagnostics.hpp"
#include "memory/reclaim.hpp"
#include "runtime/driver.hpp"

namespace ferry::inline FERRY_ABI {

using namespace detail;

bool gpu_available() noexcept { return gpu_backend_works(!host_function_scope::active()); }

void use_backend(std::string_view name, call_site site) {
    const entry in("use_backend", site);
    select_backend(name);
}

std::string_view backend_name(call_site site) {
    const entry in("backend_name", site, true);
    return selected_backend();
}

int device_count(call_site site) {
    const entry in("device_count", site);
    return driver().device_count;
}

memory_stats stats(space where, call_site site) {
    const entry in("stats", site);
    return current_stats(where);
}

void trim(call_site site) {
    const entry in("trim", site);
    reclaim_all();
}

std::string report() { return live_spans(); }

} // namespace ferry::inline FERRY_ABI
