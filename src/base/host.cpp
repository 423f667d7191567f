#include "base/host.hpp"

#include <link.h>
#include <sched.h>
#include <sys/sysinfo.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace ferry::inline FERRY_ABI::detail {
namespace {

namespace fs = std::filesystem;

unsigned limit_of(const fs::path& group) {
    long quota = 0; // stays 0 where the file says "max"; version 1 says -1
    long period = 0;
    if (std::ifstream version2(group / "cpu.max"); version2) {
        version2 >> quota >> period;
    } else {
        std::ifstream(group / "cpu.cfs_quota_us") >> quota;
        std::ifstream(group / "cpu.cfs_period_us") >> period;
    }
    return quota > 0 && period > 0 ? static_cast<unsigned>(std::max(quota / period, 1L)) : 0;
}

unsigned tighter(unsigned a, unsigned b) { return a == 0 || b == 0 ? a + b : std::min(a, b); }

struct sysinfo machine() noexcept {
    struct sysinfo facts{};
    sysinfo(&facts);
    return facts;
}

} // namespace

std::size_t physical_memory() noexcept { return machine().totalram * machine().mem_unit; }
std::size_t swap_space() noexcept { return machine().totalswap * machine().mem_unit; }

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

unsigned cgroup_core_limit(const fs::path& membership, const fs::path& root) {
    unsigned limit = 0;
    std::ifstream lines(membership); // each is "number:controllers:path"
    std::string number;
    std::string controllers;
    std::string path;
    while (std::getline(lines, number, ':') && std::getline(lines, controllers, ':') &&
           std::getline(lines, path)) {
        fs::path group = root / controllers;
        for (const fs::path& step : fs::path(path)) {
            if (step != "/") group /= step;
            limit = tighter(limit, limit_of(group));
        }
    }
    return limit;
}

void never_preempt_others() noexcept {
    const sched_param none{};
    sched_setscheduler(0, SCHED_BATCH, &none);
}

unsigned usable_cores() {
    static const unsigned limit = cgroup_core_limit("/proc/self/cgroup", "/sys/fs/cgroup");
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) != 0) return 1;
    return tighter(static_cast<unsigned>(CPU_COUNT(&mask)), limit);
}

} // namespace ferry::inline FERRY_ABI::detail
