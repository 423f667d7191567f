#include "transfer/symbols.hpp"

#include "base/os.hpp"
#include "base/thread_group.hpp"
#include "runtime/platform.hpp"

#include <future>

namespace ferry::inline FERRY_ABI::detail {
namespace {

bool has_shadows() { return driver().kernels->takes() == kernel_ops::form::global_function; }

} // namespace

bool symbol_table::has(const void* variable, runtime_lookup find) {
    std::unique_lock held(mutex_);
    if (const auto known = answers_.find(variable); known != answers_.end()) return known->second;
    held.unlock();
    // A "no" overwrites the error that cudaGetLastError holds for the thread that asks.
    const auto ask = [=, device = resolve_device(current_device)] {
        return driver().kernels->find_symbol(variable, 0, find, device) != nullptr;
    };
    const auto task = std::make_shared<std::packaged_task<bool()>>(ask);
    std::future<bool> result = task->get_future();
    ctx().threads->spawn("ferry-symbol", [task] { (*task)(); });
    const bool answer = result.get();
    held.lock();
    return answers_[variable] = answer;
}

void refuse_device_variable(const void* start, runtime_lookup find, std::string_view role) {
    platform& in_use = *ctx().platform;
    if (static_storage_at(start) != static_storage::writable || in_use.selected() == "cpu" ||
        !in_use.gpu_works(true) || !has_shadows() || !ctx().symbols->has(start, find))
        return;
    fail(errc::wrong_space, role,
         " is a __device__ or __constant__ variable, whose name on the host stands for a copy that "
         "no kernel sees. Pass as_symbol(variable).");
}

void* address_of_variable(const void* variable, std::size_t bytes, runtime_lookup find,
                          int device) {
    device = resolve_device(device);
    if (static_storage_at(variable) == static_storage::none ||
        (has_shadows() && !ctx().symbols->has(variable, find))) {
        fail(errc::wrong_space, "this is no whole __device__ or __constant__ variable. For other "
                                "memory use as_device or as_managed.");
    }
    void* const address = driver().kernels->find_symbol(variable, bytes, find, device);
    if (address == nullptr) raise(failure::other, "finding the variable", "the runtime refused");
    return address;
}

} // namespace ferry::inline FERRY_ABI::detail
