#include "base/os.hpp"

#include <fcntl.h>
#include <gsl/util>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <random>

namespace ferry::inline FERRY_ABI::detail {
namespace {

namespace fs = std::filesystem;

/// The first two numbers in the first of the files that exists. "max" and -1 give 0.
std::array<std::size_t, 2> numbers_in(const fs::path& version2, const fs::path& version1) {
    std::ifstream file(version2);
    if (!file) file.open(version1);
    std::array<long long, 2> found{};
    file >> found[0] >> found[1];
    return {static_cast<std::size_t>(std::max(found[0], 0LL)), static_cast<std::size_t>(found[1])};
}

process_limits limits_of(const fs::path& group) {
    auto [quota, period] = numbers_in(group / "cpu.max", group / "cpu.cfs_quota_us");
    if (period == 0) std::ifstream(group / "cpu.cfs_period_us") >> period;
    return {quota != 0 && period != 0 ? std::max<std::size_t>(quota / period, 1) : 0,
            numbers_in(group / "memory.max", group / "memory.limit_in_bytes")[0]};
}

std::size_t tighter(std::size_t a, std::size_t b) {
    return a == 0 || b == 0 ? a + b : std::min(a, b);
}

const process_limits& own_limits() {
    static const process_limits once = cgroup_limits("/proc/self/cgroup", "/sys/fs/cgroup");
    return once;
}

std::byte* or_null(void* mapped) noexcept {
    return mapped != MAP_FAILED ? static_cast<std::byte*>(mapped) : nullptr;
}

std::byte* map_anonymous(std::size_t bytes, int protection, int flags) noexcept {
    return or_null(mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0));
}

/// So that no process can cut shared pages from under another, which would get SIGBUS.
constexpr int fixed_size = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

/// Gives the result of a system call, which is negative only for one of the `tolerated` errors.
template <class Call> auto retried(const Call& call, std::initializer_list<int> tolerated = {}) {
    auto result = call();
    while (result < 0 && errno == EINTR) result = call();
    if (result < 0 && std::ranges::count(tolerated, errno) == 0)
        throw std::system_error(errno, std::generic_category());
    return result;
}

descriptor open_at(int folder, const std::string& name, int flags,
                   std::initializer_list<int> tolerated = {}) {
    const auto open = [&] {
        return openat(folder, name.c_str(), flags | O_CLOEXEC | O_NOCTTY, 0666);
    };
    return descriptor(retried(open, tolerated));
}

std::string path_of(const descriptor& file) {
    return "/proc/self/fd/" + std::to_string(file.get());
}

file_status status_from(const struct stat& facts) {
    const file_kind kind = S_ISREG(facts.st_mode)    ? file_kind::regular
                           : S_ISDIR(facts.st_mode)  ? file_kind::directory
                           : S_ISFIFO(facts.st_mode) ? file_kind::pipe
                                                     : file_kind::other;
    return {kind, static_cast<std::size_t>(facts.st_size), {facts.st_dev, facts.st_ino}};
}

std::optional<struct stat> stat_at(int folder, const std::string& name) {
    struct stat facts{};
    if (retried([&] { return fstatat(folder, name.c_str(), &facts, 0); }, {ENOENT}) < 0)
        return std::nullopt;
    return facts;
}

std::string temporary_name() {
    std::random_device random;
    return ".ferry-" + std::to_string(random()) + std::to_string(random());
}

struct sysinfo machine() noexcept {
    struct sysinfo facts{};
    sysinfo(&facts);
    return facts;
}

} // namespace

std::size_t physical_memory() {
    return tighter(machine().totalram * machine().mem_unit, own_limits().memory);
}

std::size_t swap_space() noexcept { return machine().totalswap * machine().mem_unit; }

unsigned usable_cores() {
    std::array<cpu_set_t, 8> mask{}; // one holds 1024 CPUs, and Linux may have 8192
    if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return 1;
    const auto allowed = static_cast<std::size_t>(CPU_COUNT_S(sizeof mask, mask.data()));
    return static_cast<unsigned>(tighter(allowed, own_limits().cores));
}

process_limits cgroup_limits(const fs::path& membership, const fs::path& root) {
    process_limits all;
    std::ifstream lines(membership); // each is "number:controllers:path"
    std::string number;
    std::string controllers;
    std::string path;
    while (std::getline(lines, number, ':') && std::getline(lines, controllers, ':') &&
           std::getline(lines, path)) {
        fs::path group = root / controllers;
        for (const fs::path& step : fs::path(path)) {
            if (step != "/") group /= step;
            const process_limits own = limits_of(group);
            all = {tighter(all.cores, own.cores), tighter(all.memory, own.memory)};
        }
    }
    return all;
}

std::size_t page_bytes() noexcept { return static_cast<std::size_t>(getpagesize()); }

/// It takes the place of one page of entries in the page table.
std::size_t huge_page_bytes() noexcept {
    return page_bytes() / sizeof(std::uint64_t) * page_bytes();
}

std::byte* map_pages(std::size_t bytes) noexcept {
    const std::size_t huge = huge_page_bytes();
    std::byte* const mapped = map_anonymous(bytes + huge, PROT_READ | PROT_WRITE, 0);
    if (mapped == nullptr) return nullptr;
    const std::size_t lead = -bits_of(mapped) % huge;
    if (lead != 0) munmap(mapped, lead);
    munmap(mapped + lead + bytes, huge - lead);
    madvise(mapped + lead, bytes, MADV_HUGEPAGE);
    return mapped + lead;
}

std::byte* reserve_pages(std::size_t bytes) noexcept {
    return map_anonymous(bytes, PROT_NONE, MAP_NORESERVE);
}

void unmap_pages(std::byte* start, std::size_t bytes) noexcept { munmap(start, bytes); }

bool commit_pages(std::byte* start, std::size_t bytes) noexcept {
    return mprotect(start, bytes, PROT_READ | PROT_WRITE) == 0;
}

void decommit_pages(std::byte* start, std::size_t bytes) noexcept {
    madvise(start, bytes, MADV_DONTNEED);
    mprotect(start, bytes, PROT_NONE);
}

void keep_from_children(std::byte* start, std::size_t bytes) noexcept {
    madvise(start, bytes, MADV_DONTFORK);
}

bool is_untouched(std::byte* address) noexcept {
    unsigned char resident = 0;
    return mincore(address - bits_of(address) % page_bytes(), 1, &resident) == 0 &&
           resident % 2 == 0;
}

bool host_can_read(const void* address) noexcept {
    std::byte byte{};
    const iovec to{&byte, 1};
    const iovec from{const_cast<void*>(address), 1}; // NOLINT: only read
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1 || errno != EFAULT;
}

bool host_can_write(byte_range range) {
    std::ifstream maps("/proc/self/maps"); // each line begins "start-end rwxp"
    byte_range mapped;
    char dash = 0;
    for (std::string rest;
         std::getline(maps >> std::hex >> mapped.begin >> dash >> mapped.end, rest);) {
        if (mapped.intersects(range) && rest.at(2) != 'w') return false;
    }
    return true;
}

static_storage static_storage_at(const void* address) noexcept {
    const auto look = [](dl_phdr_info* image, std::size_t /*size*/, void* wanted) {
        for (const auto& part : std::span(image->dlpi_phdr, image->dlpi_phnum)) {
            const auto offset = reinterpret_cast<std::uintptr_t>(wanted) - image->dlpi_addr;
            if (part.p_type != PT_LOAD || offset - part.p_vaddr >= part.p_memsz) continue;
            return static_cast<int>((part.p_flags & PF_W) != 0 ? static_storage::writable
                                                               : static_storage::read_only);
        }
        return 0;
    };
    return static_cast<static_storage>(dl_iterate_phdr(look, const_cast<void*>(address)));
}

descriptor::~descriptor() {
    if (number_ >= 0) close(number_);
}

file_status status_of(const descriptor& file) {
    struct stat facts{};
    retried([&] { return fstatat(file.get(), "", &facts, AT_EMPTY_PATH); });
    return status_from(facts);
}

std::optional<file_status> status_of(const std::string& path) {
    const auto facts = stat_at(AT_FDCWD, path);
    return facts ? std::optional(status_from(*facts)) : std::nullopt;
}

descriptor open_file(const std::string& path, bool create) {
    return open_at(AT_FDCWD, path, create ? O_RDWR | O_CREAT | O_TRUNC : O_RDONLY);
}

descriptor reopen_direct(const descriptor& file) {
    return open_at(AT_FDCWD, path_of(file), O_RDONLY | O_DIRECT);
}

std::size_t read_at(const descriptor& file, std::size_t offset, std::span<std::byte> buffer,
                    std::size_t needed) {
    std::size_t done = 0;
    for (ssize_t got = 1; got != 0 && done < needed; done += static_cast<std::size_t>(got)) {
        const auto at = static_cast<off_t>(offset + done);
        got = retried([&] { return pread(file.get(), &buffer[done], buffer.size() - done, at); });
    }
    return done;
}

void write_at(const descriptor& file, std::size_t offset, std::span<const std::byte> buffer) {
    for (std::size_t done = 0; done < buffer.size();) {
        const auto at = static_cast<off_t>(offset + done);
        const auto write = [&] {
            return pwrite(file.get(), &buffer[done], buffer.size() - done, at);
        };
        done += static_cast<std::size_t>(retried(write));
    }
}

void reserve_space(const descriptor& file, std::size_t offset, std::size_t bytes) {
    const auto start = static_cast<off_t>(offset);
    const auto length = static_cast<off_t>(bytes);
    retried([&] { return fallocate(file.get(), FALLOC_FL_KEEP_SIZE, start, length); },
            {EOPNOTSUPP, ENOSYS});
}

void flush_file(const descriptor& file) {
    retried([&] { return fsync(file.get()); }, {EINVAL}); // which means that it has no disk
}

bool is_open(int number) noexcept { return fcntl(number, F_GETFD) >= 0; }

descriptor duplicate(int number) {
    return descriptor(retried([&] { return fcntl(number, F_DUPFD_CLOEXEC, 0); }));
}

descriptor create_shared_pages(std::size_t bytes) {
    descriptor made(retried([] { return memfd_create("ferry", MFD_CLOEXEC | MFD_ALLOW_SEALING); }));
    retried([&] { return ftruncate(made.get(), static_cast<off_t>(bytes)); });
    retried([&] { return fcntl(made.get(), F_ADD_SEALS, fixed_size); });
    return made;
}

bool is_shared_pages(const descriptor& memory) noexcept {
    const int seals = fcntl(memory.get(), F_GET_SEALS);
    return seals >= 0 && (seals & fixed_size) == fixed_size;
}

std::byte* map_shared_pages(const descriptor& memory, std::size_t bytes) noexcept {
    return or_null(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0));
}

file_replacement::file_replacement(const std::string& path) {
    stat_at(AT_FDCWD, path); // which refuses a loop of links
    fs::path target = path;
    while (fs::is_symlink(target)) target = target.parent_path() / fs::read_symlink(target);
    name_ = target.filename();
    if (name_.empty()) throw std::system_error(ENOENT, std::generic_category());
    folder_ = open_at(AT_FDCWD, target.has_parent_path() ? target.parent_path() : ".",
                      O_PATH | O_DIRECTORY);
}

file_replacement::~file_replacement() {
    if (!temporary_.empty()) unlinkat(folder_.get(), temporary_.c_str(), 0);
}

descriptor file_replacement::open() {
    const auto old = stat_at(folder_.get(), name_);
    // Renaming asks only for the folder's permission, and would replace a read-only file.
    if (old) retried([&] { return faccessat(folder_.get(), name_.c_str(), W_OK, AT_EACCESS); });
    // A file with no name leaves nothing behind if the process is killed. NFS has none.
    descriptor made = open_at(folder_.get(), ".", O_RDWR | O_TMPFILE, {EOPNOTSUPP});
    if (made.get() < 0) {
        std::string name = temporary_name();
        made = open_at(folder_.get(), name, O_RDWR | O_CREAT | O_EXCL);
        temporary_ = std::move(name);
    }
    if (!old) return made;
    for (const uid_t owner : {static_cast<uid_t>(-1), old->st_uid}) // only root may give it away
        retried([&] { return fchown(made.get(), owner, old->st_gid); },
                {EPERM, EINVAL, EOPNOTSUPP});
    retried([&] { return fchmod(made.get(), old->st_mode & 0777); }, {EPERM, EOPNOTSUPP});
    return made;
}

void file_replacement::commit(const descriptor& file) {
    const descriptor readable = open_at(folder_.get(), ".", O_RDONLY, {EACCES});
    if (temporary_.empty()) {
        std::string name = temporary_name();
        const std::string unnamed = path_of(file);
        retried([&] {
            return linkat(AT_FDCWD, unnamed.c_str(), folder_.get(), name.c_str(),
                          AT_SYMLINK_FOLLOW);
        });
        temporary_ = std::move(name);
    }
    retried(
        [&] { return renameat(folder_.get(), temporary_.c_str(), folder_.get(), name_.c_str()); });
    temporary_.clear();
    if (readable.get() >= 0) flush_file(readable);
}

void without_signals(const std::function<void()>& start) {
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS})
        sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before); // a new thread inherits the mask
    const auto restore = gsl::finally([&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); });
    start();
}

void name_this_thread(const char* name) noexcept { pthread_setname_np(pthread_self(), name); }

void never_preempt_others() noexcept {
    const sched_param none{};
    sched_setscheduler(0, SCHED_BATCH, &none);
}

int process_id() noexcept { return getpid(); }

bool is_main_thread() noexcept { return getpid() == gettid(); }

void at_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) noexcept {
    pthread_atfork(before, in_parent, in_child);
}

} // namespace ferry::inline FERRY_ABI::detail
