#include <ferry/system.hpp>

#include "api/entry.hpp"
#include "memory/report.hpp"
#include "runtime/settings.hpp"

namespace ferry::inline FERRY_ABI {

using namespace detail;

bool gpu_available() noexcept { return ctx().platform->gpu_works(!in_host_function()); }

void use_backend(std::string_view name, call_site site) {
    const entry in("use_backend", site);
    ctx().platform->select(name);
}

std::string_view backend_name(call_site site) {
    const entry in("backend_name", site, entry::host_only);
    return ctx().platform->selected();
}

int device_count(call_site site) {
    const entry in("device_count", site);
    return driver().device_count;
}

void load_kernels(int device, call_site site) {
    const entry in("load_kernels", site);
    driver().copies->load_kernels(resolve_device(device));
}

void configure(const options& wanted, call_site site) {
    const entry in("configure", site, entry::host_only);
    ctx().settings->apply(wanted);
}

options current_options(call_site site) {
    const entry in("current_options", site, entry::host_only);
    const settings& now = *ctx().settings;
    return {now.copy_threads.load(), now.idle_limit.load(), now.memory_limit.load(),
            now.copy_kernels.load()};
}

memory_stats stats(space where, call_site site) {
    const entry in("stats", site);
    return current_stats(where);
}

void reset_peaks(space where, call_site site) {
    const entry in("reset_peaks", site);
    reset_peak_stats(where);
}

void detail::set_shortage_handler(shortage_handler* handler) {
    ctx().shortage->set(std::shared_ptr<shortage_handler>(handler));
}

void trim(call_site site) {
    const entry in("trim", site);
    trim_all();
}

std::string report() { return live_spans(); }

} // namespace ferry::inline FERRY_ABI
