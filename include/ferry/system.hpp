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

} // namespace ferry::inline FERRY_ABI
