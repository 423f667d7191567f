#include "transfer/transfer.hpp"

#include "base/thresholds.hpp"
#include "memory/pages.hpp"
#include "runtime/copy_pool.hpp"
#include "transfer/copy/route.hpp"

#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace ferry::inline FERRY_ABI::detail {
namespace {

using threshold::cached_part_bytes;
using threshold::streaming_bytes;

/// memcpy decides this by the size of one call, and a virtual machine's idea of its cache.
void copy_around_caches(std::byte* dst, const std::byte* src, std::size_t bytes) noexcept {
    std::size_t done = 0;
#ifdef __SSE2__
    constexpr std::size_t ahead = 2 * KiB; // the processor's own prefetching stops at each page
    for (std::size_t i = 0; i < std::min(ahead, bytes); i += cache_line_bytes)
        __builtin_prefetch(src + i, 0, 2);
    done = std::min(-bits_of(dst) % cache_line_bytes, bytes);
    std::memcpy(dst, src, done);
    for (; done + cache_line_bytes <= bytes; done += cache_line_bytes) {
        __builtin_prefetch(src + std::min(done + ahead, bytes), 0, 2);
        const auto* const from = reinterpret_cast<const __m128i*>(src + done);
        auto* const to = reinterpret_cast<__m128i*>(dst + done);
        for (int i = 0; i < 4; ++i) _mm_stream_si128(to + i, _mm_loadu_si128(from + i));
    }
    _mm_sfence();
#endif
    std::memcpy(dst + done, src + done, bytes - done);
}

template <class Body> void for_each_tile(const shape& rows, std::size_t unit, const Body& body) {
    const unsigned threads = threads_for(threads_wanted(rows));
    const bool large = rows.bytes() >= streaming_bytes;
    if (threads == 1 && (large || rows.bytes() <= cached_part_bytes))
        return body(tiling::tile{0, 0, rows});
    const tiling tiles(rows, host_part_bytes(rows, threads), unit);
    parallel_for(tiles.size(), threads, [&](std::size_t i) { body(tiles[i]); });
}

} // namespace

/// Threads that share a fresh huge page would each clear a copy of it.
std::size_t host_part_bytes(const shape& rows, unsigned threads) noexcept {
    const bool large = rows.bytes() >= streaming_bytes;
    return part_bytes(rows, threads,
                      large ? std::min(huge_page_bytes(), streaming_bytes) : cached_part_bytes);
}

bool copy_rows_on_host(std::byte* dst, const std::byte* src, const shape& rows,
                       bool is_cold) noexcept {
    if (!is_cold || rows.width < threshold::long_row_bytes) return copy_rows(dst, src, rows), false;
    for_each_offset(rows.axes(), [&](std::size_t to, std::size_t from) {
        copy_around_caches(dst + to, src + from, rows.width);
    });
    return true;
}

void copy_on_host(std::byte* dst, const std::byte* src, const shape& rows) {
    for_each_tile(rows, 1, [&](const tiling::tile& t) {
        copy_rows_on_host(dst + t.dst_offset, src + t.src_offset, t.rows,
                          rows.bytes() >= streaming_bytes);
    });
}

void fill_on_host(std::byte* dst, const shape& rows, std::span<const std::byte> pattern) {
    for_each_tile(rows, pattern.size(),
                  [&](const tiling::tile& t) { fill_rows(dst + t.dst_offset, t.rows, pattern); });
}

} // namespace ferry::inline FERRY_ABI::detail
