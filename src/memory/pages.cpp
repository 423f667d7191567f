#include "memory/pages.hpp"

#include "runtime/crew.hpp"

#include <sys/mman.h>

namespace ferry::detail {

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

void prepare_for_locking(std::byte* start, std::size_t bytes) {
    constexpr std::size_t small_page_bytes = 4 * KiB;
    madvise(start, bytes, MADV_DONTFORK);
    const std::size_t pages = bytes / huge_page_bytes;
    parallel_for(pages, threads_for(pages), [=](std::size_t page) {
        for (std::size_t offset = 0; offset < huge_page_bytes; offset += small_page_bytes) {
            start[page * huge_page_bytes + offset] = std::byte{0};
        }
    });
}

} // namespace ferry::detail
