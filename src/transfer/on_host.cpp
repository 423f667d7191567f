#include "transfer/on_host.hpp"

#include "runtime/crew.hpp"
#include "transfer/layout.hpp"
#include "transfer/route.hpp"

#include <cstring>
#include <cstdlib>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace ferry::detail {
namespace {

/// From here the destination would not stay in the caches, so reading it in first is wasted.
#define streaming_bytes (std::getenv("K_NT") ? std::strtoull(std::getenv("K_NT"), nullptr, 10) * KiB : 16 * MiB) // TUNING
constexpr std::size_t line_bytes = 64;

/// memcpy decides this by the size of one call, and here each call is a small part of the copy.
void copy_around_caches(std::byte* dst, const std::byte* src, std::size_t bytes) noexcept {
    std::size_t done = 0;
#ifdef __SSE2__
    done = -bits_of(dst) % line_bytes;
    std::memcpy(dst, src, done);
    for (; done + line_bytes <= bytes; done += line_bytes) {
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
    if (threads == 1) return body(tiling::tile{0, 0, rows});
    const tiling tiles(rows, chunk_bytes(rows, threads), unit);
    parallel_for(tiles.size(), threads, [&](std::size_t i) { body(tiles[i]); });
}

} // namespace

void copy_part(std::byte* dst, const std::byte* src, const shape& part,
               std::size_t total_bytes) noexcept {
    if (total_bytes < streaming_bytes || part.width < 4 * KiB || part.width == total_bytes) {
        return copy_rows(dst, src, part);
    }
    for_each_offset(part.axes(), [&](std::size_t to, std::size_t from) {
        copy_around_caches(dst + to, src + from, part.width);
    });
}

void copy_on_host(std::byte* dst, const std::byte* src, const shape& rows) {
    for_each_tile(rows, 1, [&](const tiling::tile& t) {
        copy_part(dst + t.dst_offset, src + t.src_offset, t.rows, rows.bytes());
    });
}

void fill_on_host(std::byte* dst, const shape& rows, std::span<const std::byte> pattern) {
    for_each_tile(rows, pattern.size(),
                  [&](const tiling::tile& t) { fill_rows(dst + t.dst_offset, t.rows, pattern); });
}

} // namespace ferry::detail
