#include "memory/pages.hpp"

#include "runtime/copy_pool.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace ferry::inline FERRY_ABI::detail {

std::byte* map_pages(std::size_t bytes) noexcept {
    void* const mapped = mmap(nullptr, bytes + huge_page_bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    const std::size_t lead = round_up(bits_of(mapped), huge_page_bytes) - bits_of(mapped);
    std::byte* const start = static_cast<std::byte*>(mapped) + lead;
    if (lead != 0) munmap(mapped, lead);
    munmap(start + bytes, huge_page_bytes - lead);
    madvise(start, bytes, MADV_HUGEPAGE);
    return start;
}

void unmap_pages(std::byte* start, std::size_t bytes) noexcept { munmap(start, bytes); }

void fault_in(std::byte* start, std::size_t bytes) {
    const auto page_bytes = static_cast<std::size_t>(getpagesize());
    std::byte* const middle = start + bytes / 2;
    unsigned char resident = 0;
    if (mincore(middle - bits_of(middle) % page_bytes, 1, &resident) != 0 || resident % 2 == 1)
        return;
    const std::size_t parts = ceil_div(bytes, huge_page_bytes);
    parallel_for(parts, threads_for(parts), [=](std::size_t part) {
        const std::size_t end = std::min(bytes, (part + 1) * huge_page_bytes);
        for (std::size_t at = part * huge_page_bytes; at < end; at += page_bytes)
            start[at] = std::byte{0};
    });
}

void prepare_for_locking(std::byte* start, std::size_t bytes) {
    madvise(start, bytes, MADV_DONTFORK);
    fault_in(start, bytes);
}

} // namespace ferry::inline FERRY_ABI::detail
