#pragma once

#include <ferry/space.hpp>

// What the host has to offer.

#include <filesystem>

namespace ferry::inline FERRY_ABI::detail {

std::size_t physical_memory() noexcept;
std::size_t swap_space() noexcept;

/// False if reading the address would fault, as a device pointer does. One system call.
bool host_can_read(const void* address) noexcept;

enum class static_storage : std::uint8_t { none, read_only, writable };
/// Whether the address lies in the program's or a library's own variables.
static_storage static_storage_at(const void* address) noexcept;

/// The cores that the calling thread may use: its affinity mask, cut to the cgroup's CPU limit.
unsigned usable_cores();

/// From now on, when this thread wakes it takes an idle core or waits its turn.
void never_preempt_others() noexcept;

/// The tightest CPU limit, in whole cores, on the cgroup that `membership` (as /proc/self/cgroup)
/// names under `root` (as /sys/fs/cgroup), or on one above it. 0 if there is none.
unsigned cgroup_core_limit(const std::filesystem::path& membership,
                           const std::filesystem::path& root);

} // namespace ferry::inline FERRY_ABI::detail
