#pragma once

#include <ferry/call_site.hpp>
#include <ferry/space.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// Whether this build has a GPU back end and that back end finds a device. Selects nothing.
[[nodiscard]] bool gpu_available() noexcept;

/// Selects "cpu" or this build's GPU back end for the life of the process, before its first use.
/// It overrides FERRY_BACKEND.
void use_backend(std::string_view name, call_site site = {});

/// The back end in use, or the one that first use would select.
[[nodiscard]] std::string_view backend_name(call_site site = {});

[[nodiscard]] int device_count(call_site site = {});

/// Loads ferry's own kernels on a device now. Loading waits for all work on that device, so a
/// program with long kernels does it first. Otherwise the first call that needs one loads them.
void load_kernels(int device = current_device, call_site site = {});

/// Bytes from ferry's own allocators in one space, over all devices.
struct memory_stats {
    std::size_t in_use = 0;        ///< Asked for by live owners and containers.
    std::size_t reserved = 0;      ///< Held from the driver: in use, idle, or for staging.
    std::size_t peak_reserved = 0; ///< The most that `reserved` has been.
    std::size_t peak_in_use = 0;   ///< The most that `in_use` has been.
};

[[nodiscard]] memory_stats stats(space where, call_site site = {});

/// Lowers both peaks to the present figures.
void reset_peaks(space where, call_site site = {});

/// A request that ferry could not meet.
struct memory_shortage {
    space where;
    int device;
    std::size_t bytes;
};

} // namespace ferry::inline FERRY_ABI

namespace ferry::inline FERRY_ABI::detail {

struct shortage_handler {
    virtual ~shortage_handler() = default;
    virtual bool run(const memory_shortage& shortage) = 0;
};

template <class Function> struct shortage_handler_for final : shortage_handler {
    explicit shortage_handler_for(Function given) : function(std::move(given)) {}
    bool run(const memory_shortage& shortage) override { return function(shortage); }
    Function function;
};

/// Takes it over. Null removes the last.
void set_shortage_handler(shortage_handler* handler);

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// Before ferry throws `out_of_memory` it calls `function(shortage)`, on the thread that asked, and
/// tries again for as long as that gives true. It replaces the last such function.
template <class Function>
    requires std::is_invocable_r_v<bool, Function&, const memory_shortage&>
void on_out_of_memory(Function function) {
    detail::set_shortage_handler(new detail::shortage_handler_for<Function>(std::move(function)));
}
inline void on_out_of_memory(std::nullptr_t) { detail::set_shortage_handler(nullptr); }

/// Returns all idle memory to the driver. Waits for the device.
void trim(call_site site = {});

/// The live spans, largest first: one line each, with its label and the place where it was made.
[[nodiscard]] std::string report();

/// What `configure` can change. A member that is left out keeps its present value.
struct options {
    /// For a limit: go back to the default.
    static constexpr std::size_t automatic = std::size_t{1} << 63;

    /// The most threads in one copy, the caller included: 1 to 16. FERRY_COPY_THREADS.
    std::optional<int> copy_threads = std::nullopt;
    /// The most bytes of each space that stay idle for long, for each device. FERRY_IDLE_LIMIT.
    std::optional<std::size_t> idle_limit = std::nullopt;
    /// The most bytes of each device that spans may hold, idle or live. FERRY_MEMORY_LIMIT.
    std::optional<std::size_t> memory_limit = std::nullopt;
    /// Whether copies may use ferry's kernels, and not only the driver. FERRY_COPY_KERNELS.
    std::optional<bool> copy_kernels = std::nullopt;
};

/// Overrides the environment variables, at any time and from any thread. A bad value throws
/// `misuse`, and then nothing has changed.
void configure(const options& wanted, call_site site = {});

/// The values in force. Every member is set.
[[nodiscard]] options current_options(call_site site = {});

} // namespace ferry::inline FERRY_ABI
