#include "base/os.hpp"

#include <gsl/util>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>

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

std::byte* map_anonymous(std::size_t bytes, int protection, int flags) noexcept {
    void* const start =
        mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return start != MAP_FAILED ? static_cast<std::byte*>(start) : nullptr;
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

bool is_main_thread() noexcept { return getpid() == gettid(); }

void at_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) noexcept {
    pthread_atfork(before, in_parent, in_child);
}

} // namespace ferry::inline FERRY_ABI::detail
