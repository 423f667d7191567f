#include "runtime/driver.hpp"

#include "runtime/settings.hpp"

#include <pthread.h>

namespace ferry::detail {

constinit std::atomic<backend*> open_backend = nullptr;

namespace {

constinit std::atomic<bool> forked = false;

struct choice {
    std::mutex mutex;
    std::string_view requested;
    backend cpu;
    backend gpu;

    [[nodiscard]] std::string_view name() const {
        return requested.empty() ? current_settings().backend : requested;
    }
    status find_gpu() { return gpu.name.empty() ? open_gpu(gpu) : status{}; }
};

struct device_facts {
    explicit device_facts(int device) { check(driver().memory->capacity(device, capacity)); }

    std::size_t capacity = 0;
    std::atomic<bool> in_use = false;
};

void refuse_after_fork() {
    if (!forked) return;
    fail(errc::misuse, "this process was forked after ferry began to use the device, and a child "
                       "cannot use it. Fork before that, or exec in the child.");
}

} // namespace

backend& open_driver() {
    refuse_after_fork();
    auto& chosen = immortal<choice>();
    const std::scoped_lock held(chosen.mutex);
    if (driver_in_use()) return *open_backend;
    const bool on_cpu = chosen.name() == "cpu";
    if (on_cpu) {
        chosen.cpu = open_cpu(current_settings().cpu);
    } else {
        check(chosen.find_gpu());
    }
    pthread_atfork(nullptr, nullptr, [] {
        forked = true;
        open_backend = nullptr;
    });
    open_backend = on_cpu ? &chosen.cpu : &chosen.gpu;
    return *open_backend;
}

bool driver_lost_to_fork() noexcept { return forked.load(std::memory_order_relaxed); }

void select_backend(std::string_view name) {
    refuse_after_fork();
    const std::string_view wanted = parse_backend("the name", name);
    auto& chosen = immortal<choice>();
    const std::scoped_lock held(chosen.mutex);
    if (driver_in_use() && chosen.name() != wanted) {
        fail(errc::misuse, "the ", chosen.name(),
             " back end is already in use. Call use_backend "
             "before making any stream or GPU span.");
    }
    chosen.requested = wanted;
}

std::string_view selected_backend() {
    auto& chosen = immortal<choice>();
    if (driver_lost_to_fork()) return chosen.name();
    const std::scoped_lock held(chosen.mutex);
    return chosen.name();
}

bool gpu_backend_works(bool may_open) noexcept {
    bool works = false;
    quietly([&] {
        refuse_after_fork();
        auto& chosen = immortal<choice>();
        const std::scoped_lock held(chosen.mutex);
        works = may_open ? chosen.find_gpu().ok() : !chosen.gpu.name.empty();
    });
    return works;
}

int resolve_device(int device) {
    const backend& in_use = driver();
    if (device == current_device) {
        device = 0;
        if (in_use.device_count > 1) check(in_use.streams->current_device(device));
    } else if (device < 0 || device >= in_use.device_count) {
        fail(errc::out_of_range, "there is no device ", device, ": the ", in_use.name,
             " back end has ", in_use.device_count, ", numbered from 0.",
             in_use.name == "cpu" ? " FERRY_CPU_DEVICES sets how many." : "");
    }
    per_device<device_facts>(device).in_use.store(true, std::memory_order_relaxed);
    return device;
}

std::vector<int> devices_in_use() {
    std::vector<int> result;
    for (int device = 0; driver_in_use() && device < driver().device_count; ++device) {
        if (per_device<device_facts>(device).in_use) result.push_back(device);
    }
    return result;
}

std::size_t capacity_of(int device) { return per_device<device_facts>(device).capacity; }

} // namespace ferry::detail
