#pragma once

// All that ferry asks of the operating system. A port implements this header in one file, as
// os_linux.cpp does; `./dev lint` keeps the system's headers out of every other.

#include "base/bytes.hpp"

#include <filesystem>
#include <functional>
#include <optional>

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

/// False if any of the pages is mapped read-only. It reads the list of all mappings.
bool host_can_write(byte_range range);

enum class static_storage : std::uint8_t { none, read_only, writable };
/// Whether the address lies in the program's or a library's own variables.
static_storage static_storage_at(const void* address) noexcept;

// Files. These retry an interrupted call, and throw std::system_error.

/// An open file, or other memory that the system names by a number.
class descriptor {
public:
    explicit descriptor(int number = -1) noexcept : number_(number) {}
    descriptor(descriptor&& other) noexcept : number_(other.release()) {}
    descriptor& operator=(descriptor other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~descriptor();

    [[nodiscard]] int get() const noexcept { return number_; }
    [[nodiscard]] int release() noexcept { return std::exchange(number_, -1); }

private:
    int number_;
};

enum class file_kind : std::uint8_t { regular, directory, pipe, other };
/// The same under each of a file's names.
using file_identity = std::pair<std::uint64_t, std::uint64_t>;

struct file_status {
    file_kind kind;
    std::size_t size;
    file_identity identity;
};

file_status status_of(const descriptor& file);
/// Nothing if there is no such file.
std::optional<file_status> status_of(const std::string& path);

/// For reading; or with `create`, empty and for writing too.
descriptor open_file(const std::string& path, bool create);
/// The same file, for reads of aligned blocks that bypass the page cache.
descriptor reopen_direct(const descriptor& file);
/// Gives the bytes read, which are fewer than `needed` only at the end of the file.
std::size_t read_at(const descriptor& file, std::size_t offset, std::span<std::byte> buffer,
                    std::size_t needed);
void write_at(const descriptor& file, std::size_t offset, std::span<const std::byte> buffer);
/// Leaves the file's size alone. It does nothing on a file system that cannot.
void reserve_space(const descriptor& file, std::size_t offset, std::size_t bytes);
void flush_file(const descriptor& file);

bool is_open(int number) noexcept;
descriptor duplicate(int number);

/// Zeroed memory of a fixed size, which lives while any process has a descriptor or a mapping of
/// it.
descriptor create_shared_pages(std::size_t bytes);
/// False for any descriptor but one of those.
bool is_shared_pages(const descriptor& memory) noexcept;
/// For `unmap_pages`; null if refused.
std::byte* map_shared_pages(const descriptor& memory, std::size_t bytes) noexcept;

/// A new file that takes a path, and the old file's permissions, in one step.
class file_replacement {
public:
    /// A symbolic link stays, and its target is replaced.
    explicit file_replacement(const std::string& path);
    file_replacement(file_replacement&&) = delete;
    ~file_replacement();

    [[nodiscard]] descriptor open();
    void commit(const descriptor& file);

private:
    descriptor folder_;
    std::string name_;
    std::string temporary_; ///< The new file's name, while it has another.
};

// Threads and processes.

/// Runs `start`, whose new threads then take none of the program's signals but their own faults.
void without_signals(const std::function<void()>& start);
void name_this_thread(const char* name) noexcept;
/// From now on, when this thread wakes it takes an idle core or waits its turn.
void never_preempt_others() noexcept;
int process_id() noexcept;
bool is_main_thread() noexcept;
void at_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) noexcept;

} // namespace ferry::inline FERRY_ABI::detail
