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
    std::size_t reserved = 0;      ///< Held from the driver: in use, cached, pooled or for staging.
    std::size_t peak_reserved = 0; ///< The most that `reserved` has been.
};

[[nodiscard]] memory_stats stats(space where, call_site site = {});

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
    /// The most bytes that each of a device's caches keeps idle. FERRY_IDLE_LIMIT.
    std::optional<std::size_t> idle_limit = std::nullopt;
    /// The most bytes of each device that spans may hold, cached or live. FERRY_MEMORY_LIMIT.
    std::optional<std::size_t> memory_limit = std::nullopt;
};

/// Overrides the environment variables, at any time and from any thread. A bad value throws
/// `misuse`, and then nothing has changed.
void configure(const options& wanted, call_site site = {});

/// The values in force. Every member is set.
[[nodiscard]] options current_options(call_site site = {});

} // namespace ferry::inline FERRY_ABI
