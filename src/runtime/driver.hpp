#pragma once

#include "backend/backend.hpp"
#include "runtime/call.hpp"
#include "runtime/immortal.hpp"

#include <atomic>
#include <mutex>
#include <vector>

namespace ferry::detail {

/// Null until first use, and again in a forked child.
extern constinit std::atomic<backend*> open_backend;

[[gnu::cold]] backend& open_driver();

/// The back end of this process. The first use opens it, or throws.
inline backend& driver() {
    backend* const open = open_backend.load(std::memory_order_acquire);
    return open != nullptr ? *open : open_driver();
}

inline bool driver_in_use() noexcept {
    return open_backend.load(std::memory_order_acquire) != nullptr;
}

/// True in the child of a process that had opened its back end. Its threads, locks and device
/// state did not come along, so there ferry touches only plain host memory.
bool driver_lost_to_fork() noexcept;

void select_backend(std::string_view name);
std::string_view selected_backend();
/// Without `may_open` it asks no driver, and knows only of a back end that was opened before.
bool gpu_backend_works(bool may_open) noexcept;

/// Checks a device's number, and turns `current_device` into one.
int resolve_device(int device);

/// The devices that `resolve_device` has named. Looking at any other would start it up.
std::vector<int> devices_in_use();
/// All the memory that a device has.
std::size_t capacity_of(int device);

/// An immortal `T` for each device, made from its number on first use.
template <class T> T& per_device(int device) {
    struct slot {
        [[gnu::cold, gnu::noinline]] T& make(int number) {
            const std::scoped_lock held(mutex);
            if (value == nullptr) value = new T(number);
            return *value;
        }

        std::mutex mutex;
        std::atomic<T*> value = nullptr;
    };
    struct slots {
        std::vector<slot> all = std::vector<slot>(static_cast<std::size_t>(driver().device_count));
    };
    slot& mine = immortal<slots>().all[static_cast<std::size_t>(device)];
    T* const known = mine.value.load(std::memory_order_acquire);
    return known != nullptr ? *known : mine.make(device);
}

} // namespace ferry::detail
