#include "memory/pages.hpp"

#include "runtime/copy_pool.hpp"

namespace ferry::inline FERRY_ABI::detail {

std::size_t mapping_bytes(std::size_t bytes) noexcept {
    return round_up(bytes, bytes >= 2 * huge_page_bytes() ? huge_page_bytes() : page_bytes());
}

void fault_in(std::byte* start, std::size_t bytes) {
    if (!is_untouched(start + bytes / 2)) return;
    const std::size_t step = page_bytes();
    const std::size_t huge = huge_page_bytes();
    const std::size_t parts = ceil_div(bytes, huge);
    parallel_for(parts, threads_for(parts), [=](std::size_t part) {
        const std::size_t end = std::min(bytes, (part + 1) * huge);
        for (std::size_t at = part * huge; at < end; at += step) start[at] = std::byte{0};
    });
}

void prepare_for_locking(std::byte* start, std::size_t bytes) {
    keep_from_children(start, bytes);
    fault_in(start, bytes);
}

} // namespace ferry::inline FERRY_ABI::detail
