#include "runtime/platform.hpp"

#include "runtime/settings.hpp"

namespace ferry::inline FERRY_ABI::detail {
namespace {

void refuse_after_fork() {
    if (!ctx().forked) return;
    fail(errc::misuse, "this process was forked after ferry began to use the device, and a child "
                       "cannot use it. Fork before that, or exec in the child.");
}

} // namespace

std::string_view platform::name() const {
    return requested_.empty() ? ctx().settings->backend : requested_;
}

void platform::open_gpu_once() {
    if (gpu_.name.empty()) gpu_ = open_gpu(*ctx().threads);
}

backend& platform::open() {
    refuse_after_fork();
    const std::scoped_lock held(mutex_);
    backend& chosen = name() == "cpu" ? cpu_ : gpu_;
    if (driver_in_use()) return chosen;
    if (&chosen == &cpu_) {
        cpu_ = open_cpu(ctx().settings->cpu_devices, ctx().settings->cpu_memory, *ctx().threads);
    } else {
        open_gpu_once();
    }
    chosen.device_count = std::min(chosen.device_count, max_devices);
    on_open_();
    ctx().driver = &chosen;
    return chosen;
}

void platform::select(std::string_view name_given) {
    refuse_after_fork();
    const std::string_view wanted = parse_backend("the name", name_given);
    const std::scoped_lock held(mutex_);
    if (driver_in_use() && name() != wanted) {
        fail(errc::misuse, "the ", name(), " back end is already in use. ",
             "Call use_backend before making any stream or GPU span.");
    }
    requested_ = wanted;
}

std::string_view platform::selected() {
    if (ctx().forked) return name();
    const std::scoped_lock held(mutex_);
    return name();
}

bool platform::gpu_works(bool may_open) noexcept {
    if (ctx().forked) return false;
    const std::scoped_lock held(mutex_);
    if (may_open) succeeds([&] { open_gpu_once(); });
    return !gpu_.name.empty();
}

int resolve_device(int device) {
    const backend& in_use = driver();
    if (device == current_device)
        device = in_use.device_count > 1 ? in_use.streams->current_device() : 0;
    if (device < 0 || device >= in_use.device_count) {
        fail(errc::out_of_range, "there is no device ", device, ": the ", in_use.name,
             " back end has ", in_use.device_count, ", numbered from 0.",
             in_use.name == "cpu" ? " FERRY_CPU_DEVICES sets how many." : "");
    }
    return device;
}

} // namespace ferry::inline FERRY_ABI::detail
