#include "backend/cuda/kernels.hpp"

#ifdef FERRY_BACKEND_HIP
#include <hip/hip_runtime.h>
#endif

namespace ferry::inline FERRY_ABI::detail::gpu {
namespace {

using word16 = uint4;

using offsets = walk::offsets;

__device__ std::size_t thread_number() {
    return std::size_t{blockIdx.x} * threads_per_block + threadIdx.x;
}

__device__ std::size_t thread_count() { return std::size_t{gridDim.x} * threads_per_block; }

template <class Word> __device__ Word& at(std::byte* address) {
    return *reinterpret_cast<Word*>(address);
}

template <class Word> __device__ const Word& at(const std::byte* address) {
    return *reinterpret_cast<const Word*>(address);
}

/// A word from its bytes, asked for in order.
template <class Byte> __device__ word16 gather_word(Byte byte_at) {
    unsigned parts[4] = {};
#pragma unroll
    for (unsigned i = 0; i < sizeof(word16); ++i)
        parts[i / 4] |= static_cast<unsigned>(byte_at(i)) << (i % 4 * 8);
    return {parts[0], parts[1], parts[2], parts[3]};
}

/// Neighbouring threads take neighbouring words, so whatever is contiguous is coalesced.
template <class Word> __global__ void copy_rows(const rows_arguments args) {
    constexpr std::size_t per_block = std::size_t{threads_per_block} * words_per_thread;
    for (std::size_t first = blockIdx.x * per_block + threadIdx.x; first < args.words.count;
         first += gridDim.x * per_block) {
        Word words[words_per_thread];
        std::size_t targets[words_per_thread];
#pragma unroll
        for (std::size_t i = 0; i < words_per_thread; ++i) {
            if (first + i * threads_per_block >= args.words.count) break;
            const offsets where = args.words.at(first + i * threads_per_block);
            words[i] = at<Word>(args.src + where.src);
            targets[i] = where.dst;
        }
#pragma unroll
        for (std::size_t i = 0; i < words_per_thread; ++i) {
            if (first + i * threads_per_block >= args.words.count) break;
            at<Word>(args.dst + targets[i]) = words[i];
        }
    }
}

/// Passes tiles through shared memory, so that both the reads and the writes are coalesced.
template <class Word> __global__ void transpose(const transpose_arguments args) {
    constexpr unsigned side = tile_side(sizeof(Word));
    constexpr unsigned lines_at_once = threads_per_block / side;
    __shared__ Word tile[side][side + 1]; // the extra column avoids bank conflicts

    const std::size_t tiles_down = (args.down + side - 1) / side;
    const std::size_t per_plane = tiles_down * ((args.across + side - 1) / side);
    const unsigned x = threadIdx.x % side;
    const unsigned y = threadIdx.x / side;

    for (std::size_t n = blockIdx.x; n < per_plane * args.planes.count; n += gridDim.x) {
        const offsets plane = args.planes.at(n / per_plane);
        const std::size_t top = n % per_plane % tiles_down * side;
        const std::size_t left = n % per_plane / tiles_down * side;
        const std::byte* src =
            args.src + plane.src + (top + y) * args.src_pitch + (left + x) * sizeof(Word);
        std::byte* dst =
            args.dst + plane.dst + (left + y) * args.dst_pitch + (top + x) * sizeof(Word);
        const auto width =
            static_cast<unsigned>(args.across - left < side ? args.across - left : side);
        const auto height = static_cast<unsigned>(args.down - top < side ? args.down - top : side);
        Word words[side / lines_at_once] = {}; // so that all the loads are in flight together
#pragma unroll
        for (unsigned i = 0; i < side; i += lines_at_once, src += lines_at_once * args.src_pitch) {
            if (x < width && y + i < height) words[i / lines_at_once] = at<Word>(src);
        }
#pragma unroll
        for (unsigned i = 0; i < side; i += lines_at_once)
            tile[y + i][x] = words[i / lines_at_once];
        __syncthreads();
#pragma unroll
        for (unsigned i = 0; i < side; i += lines_at_once, dst += lines_at_once * args.dst_pitch) {
            if (x < height && y + i < width) at<Word>(dst) = tile[x][y + i];
        }
        __syncthreads();
    }
}

/// The pattern in shared memory, where threads can read different bytes of it at once.
__device__ const std::byte* shared_pattern(const fill_arguments& args) {
    __shared__ word16 words[max_pattern_bytes / sizeof(word16)];
    if (threadIdx.x * sizeof(word16) < args.period) {
        words[threadIdx.x] = at<word16>(args.pattern + threadIdx.x * sizeof(word16));
    }
    __syncthreads();
    return reinterpret_cast<const std::byte*>(words);
}

template <class Word> __global__ void fill_rows(const fill_arguments args) {
    const std::byte* pattern = shared_pattern(args);
    for (std::size_t n = thread_number(); n < args.words.count; n += thread_count()) {
        const offsets where = args.words.at(n);
        at<Word>(args.dst + where.dst) = at<Word>(pattern + where.src % args.period);
    }
}

/// Fills `words.count` bytes with 16-byte stores, whatever the alignment and the period. The grid
/// spans a whole number of periods, so each thread stores the same word every time.
__global__ void fill_flat(const fill_arguments args) {
    const std::byte* pattern = shared_pattern(args);
    const std::size_t bytes = args.words.count;
    const std::size_t to_boundary = -reinterpret_cast<std::uintptr_t>(args.dst) % sizeof(word16);
    const std::size_t head = to_boundary < bytes ? to_boundary : bytes;
    const std::size_t tail = bytes - (bytes - head) % sizeof(word16);
    const std::size_t me = thread_number();
    if (me < head) args.dst[me] = pattern[me % args.period];
    if (tail + me < bytes) args.dst[tail + me] = pattern[(tail + me) % args.period];

    std::size_t offset = head + me * sizeof(word16);
    auto phase = static_cast<unsigned>(offset % args.period);
    const word16 word = gather_word([&](unsigned) {
        const std::byte next = pattern[phase];
        if (++phase == args.period) phase = 0;
        return next;
    });
    for (; offset < tail; offset += thread_count() * sizeof(word16)) {
        at<word16>(args.dst + offset) = word;
    }
}

/// One warp's copy, in which the destination is written in whole words where it can be.
template <class Load>
__device__ void write_words(std::byte* dst, const std::byte* src, unsigned bytes, Load load_word) {
    constexpr unsigned size = sizeof(word16);
    const unsigned me = threadIdx.x % threads_per_piece;
    const auto to_boundary = static_cast<unsigned>(-reinterpret_cast<std::uintptr_t>(dst) % size);
    const unsigned head = to_boundary < bytes ? to_boundary : bytes;
    const unsigned tail = bytes - (bytes - head) % size;
    constexpr unsigned most_words = max_piece_bytes / size / threads_per_piece;
    const auto offset = [&](unsigned i) { return head + (i * threads_per_piece + me) * size; };

    // All the loads come first, so that they cross the bus together.
    word16 words[most_words] = {};
#pragma unroll
    for (unsigned i = 0; i < most_words; ++i) {
        if (offset(i) < tail) words[i] = load_word(src + offset(i));
    }
    const std::byte first = me < head ? src[me] : std::byte{};
    const std::byte last = tail + me < bytes ? src[tail + me] : std::byte{};
#pragma unroll
    for (unsigned i = 0; i < most_words; ++i) {
        if (offset(i) < tail) at<word16>(dst + offset(i)) = words[i];
    }
    if (me < head) dst[me] = first;
    if (tail + me < bytes) dst[tail + me] = last;
}

/// Every thread of the block must call this. Sides that are not aligned alike are joined in shared
/// memory, so that both are still reached in whole words.
__device__ void copy_piece(const piece part, std::byte* scratch) {
    __shared__ word16 joints[pieces_per_block][max_piece_bytes / sizeof(word16) + 1];
    std::byte* const dst = part.to(scratch);
    const std::byte* const src = part.from(scratch);
    const auto skew = reinterpret_cast<std::uintptr_t>(src) % sizeof(word16);
    const bool alike = skew == reinterpret_cast<std::uintptr_t>(dst) % sizeof(word16);
    std::byte* const joint =
        reinterpret_cast<std::byte*>(joints[threadIdx.x / threads_per_piece]) + skew;

    write_words(alike ? dst : joint, src, part.bytes,
                [](const std::byte* p) { return at<word16>(p); });
    __syncthreads();
    if (!alike) {
        write_words(dst, joint, part.bytes, [](const std::byte* p) {
            return gather_word([&](unsigned i) { return p[i]; });
        });
    }
    __syncthreads();
}

template <class Pieces>
__device__ void copy_pieces(const Pieces& pieces, std::size_t count, std::byte* scratch) {
    for (std::size_t first = blockIdx.x * pieces_per_block; first < count;
         first += gridDim.x * pieces_per_block) {
        const std::size_t n = first + threadIdx.x / threads_per_piece;
        copy_piece(n < count ? pieces[n] : piece{}, scratch);
    }
}

__global__ void copy_given_pieces(const pieces_arguments args) {
    copy_pieces(args.given, args.count, args.scratch);
}
__global__ void copy_table(const table_arguments args) {
    copy_pieces(args.table, args.count, args.scratch);
}

template <class Arguments> const void* symbol(void (*kernel)(Arguments)) noexcept {
    return reinterpret_cast<const void*>(kernel);
}

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a template
#define FERRY_FOR_EACH_WORD(kernel)                                                                \
    symbol(kernel<std::uint8_t>), symbol(kernel<std::uint16_t>), symbol(kernel<std::uint32_t>),    \
        symbol(kernel<std::uint64_t>), symbol(kernel<word16>)
// NOLINTEND(bugprone-macro-parentheses)

const void* const* kernel_symbols() noexcept {
    static const void* const symbols[kernel_count] = {
        FERRY_FOR_EACH_WORD(copy_rows), FERRY_FOR_EACH_WORD(transpose),
        FERRY_FOR_EACH_WORD(fill_rows), symbol(fill_flat),

        symbol(copy_given_pieces),      symbol(copy_table)};
    return symbols;
}

} // namespace ferry::inline FERRY_ABI::detail::gpu
