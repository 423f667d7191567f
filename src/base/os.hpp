#pragma once

// All that ferry asks of the operating system. A port implements this header in one file, as
// os_linux.cpp does; `./dev lint` keeps the system's headers out of every other.

#include "base/bytes.hpp"

#include <filesystem>
#include <functional>

namespace ferry::inline FERRY_ABI::detail {

// The machine, cut to what the process may use of it.

std::size_t physical_memory();
std::size_t swap_space() noexcept;
/// For the calling thread.
unsigned usable_cores();

/// 0 is no limit.
struct process_limits {
    std::size_t cores = 0;
    std::size_t memory = 0;
};
/// The tightest limits on the cgroup that `membership` (as /proc/self/cgroup) names under `root`
/// (as /sys/fs/cgroup), or on one above it.
process_limits cgroup_limits(const std::filesystem::path& membership,
                             const std::filesystem::path& root);

// Pages.

std::size_t page_bytes() noexcept;
/// 2 MiB where pages have 4 KiB, and 512 MiB where they have 64.
std::size_t huge_page_bytes() noexcept;

/// Zeroed and untouched, on huge pages as far as those fit; null if refused. `bytes` is a multiple
/// of the page size.
std::byte* map_pages(std::size_t bytes) noexcept;
/// Addresses that fault until `commit_pages`; null if refused.
std::byte* reserve_pages(std::size_t bytes) noexcept;
void unmap_pages(std::byte* start, std::size_t bytes) noexcept;
[[nodiscard]] bool commit_pages(std::byte* start, std::size_t bytes) noexcept;
void decommit_pages(std::byte* start, std::size_t bytes) noexcept;
void keep_from_children(std::byte* start, std::size_t bytes) noexcept;

/// True only if the page is known to have no memory behind it yet.
bool is_untouched(std::byte* address) noexcept;
/// False if reading the address would fault, as a device pointer does. One system call.
bool host_can_read(const void* address) noexcept;

enum class static_storage : std::uint8_t { none, read_only, writable };
/// Whether the address lies in the program's or a library's own variables.
static_storage static_storage_at(const void* address) noexcept;

// Threads and processes.

/// Runs `start`, whose new threads then take none of the program's signals but their own faults.
void without_signals(const std::function<void()>& start);
void name_this_thread(const char* name) noexcept;
/// From now on, when this thread wakes it takes an idle core or waits its turn.
void never_preempt_others() noexcept;
bool is_main_thread() noexcept;
void at_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) noexcept;

} // namespace ferry::inline FERRY_ABI::detail
