#pragma once

#include "backend/backend.hpp"
#include "base/spin_lock.hpp"
#include "runtime/observer.hpp"

namespace ferry::inline FERRY_ABI::detail {

/// Chooses the back end, and opens it on first use.
class platform {
public:
    /// `on_open` runs once the back end, and so its driver, has started.
    explicit platform(void (*on_open)()) : on_open_(on_open) {}

    [[gnu::cold]] backend& open();
    void select(std::string_view name);
    [[nodiscard]] std::string_view selected();
    /// Without `may_open` it asks no driver, and knows only of a back end that was opened before.
    [[nodiscard]] bool gpu_works(bool may_open) noexcept;

private:
    [[nodiscard]] std::string_view name() const;
    void open_gpu_once();

    void (*on_open_)();
    std::mutex mutex_;
    std::string_view requested_;
    backend cpu_;
    backend gpu_;
};

inline bool driver_in_use() { return ctx().driver.load(std::memory_order_acquire) != nullptr; }

/// The back end of this process. The first use opens it, or throws.
inline backend& driver() {
    Expects(!spin_lock::any_held());
    backend* const open = ctx().driver.load(std::memory_order_acquire);
    return open != nullptr ? *open : ctx().platform->open();
}

/// Checks a device's number, and turns `current_device` into one.
int resolve_device(int device);

} // namespace ferry::inline FERRY_ABI::detail
