#include "backend/cuda/devices.hpp"
#include "base/thresholds.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>

namespace ferry::detail::gpu {
namespace {

constexpr std::size_t max_blocks = std::size_t{1} << 22; // the kernels loop past it
/// Enough stores for each thread of a flat fill to repay building its word.
constexpr std::size_t fill_words_per_thread = 16;

std::size_t version(kernel family, std::size_t word) {
    return family + static_cast<std::size_t>(std::countr_zero(word));
}

/// Set if each side is contiguous along a different axis.
std::optional<transpose_arguments> as_transpose(std::byte* dst, const std::byte* src,
                                                const shape& rows) {
    const auto axes = rows.axes();
    const auto down = std::ranges::find(axes, rows.width, &axis::dst_stride);
    const auto across = std::ranges::find(axes, rows.width, &axis::src_stride);
    if (down == axes.end() || across == axes.end() || down == across ||
        std::min(down->extent, across->extent) < threshold::min_transposed_extent) {
        return std::nullopt;
    }
    walk planes;
    for (std::size_t i = axes.size(); i-- != 0;) {
        const axis& a = axes[i];
        if (&a != &*down && &a != &*across) planes.add_slower(a);
    }
    return transpose_arguments{
        dst, src, across->extent, down->extent, across->dst_stride, down->src_stride, planes};
}

template <class Arguments>
status launch(stream_handle s, std::size_t which, std::size_t blocks,
              Arguments& arguments) noexcept {
    FERRY_TRY(load_kernels(s.device));
    void* parameter = &arguments;
    return FERRY_CU(cuLaunchKernel, state_of(s.device).kernels[which],
                    static_cast<unsigned>(std::min(blocks, max_blocks)), 1, 1, threads_per_block, 1,
                    1, 0, native(s), &parameter, nullptr);
}

} // namespace

status launch_copy(std::byte* dst, const std::byte* src, const shape& rows,
                   stream_handle s) noexcept {
    const std::size_t word = word_for(bits_of(dst) | bits_of(src), rows);
    if (auto args = word == rows.width ? as_transpose(dst, src, rows) : std::nullopt) {
        const std::size_t tiles =
            ceil_div(args->across, tile_side(word)) * ceil_div(args->down, tile_side(word));
        return launch(s, version(transpose_kernel, word), tiles * args->planes.count, *args);
    }
    rows_arguments args{dst, src, walk::over(rows, word)};
    return launch(s, version(rows_kernel, word),
                  ceil_div(args.words.count, std::size_t{threads_per_block} * words_per_thread),
                  args);
}

status launch_fill(std::byte* dst, const shape& rows, std::span<const std::byte> pattern,
                   stream_handle s) noexcept {
    fill_arguments args{{}, dst, pattern.size(), {}};
    std::ranges::copy(pattern, std::begin(args.pattern));

    if (rows.flat()) {
        args.words.count = rows.width;
        constexpr std::size_t block_bytes = threads_per_block * widest_word;
        const std::size_t in_step = args.period / std::gcd(args.period, block_bytes);
        const std::size_t wanted =
            std::min(ceil_div(rows.width, block_bytes * fill_words_per_thread), max_blocks / 2);
        return launch(s, fill_flat_kernel, round_up(wanted, in_step), args);
    }

    // A short pattern is repeated, so that it does not narrow the word.
    while (args.period % widest_word != 0 && args.period * 2 <= max_pattern_bytes) {
        std::copy_n(std::begin(args.pattern), args.period, std::begin(args.pattern) + args.period);
        args.period *= 2;
    }
    const std::size_t word = word_for(bits_of(dst) | args.period, rows);
    args.words = walk::over_targets(rows, word);
    return launch(s, version(fill_rows_kernel, word),
                  ceil_div(args.words.count, std::size_t{threads_per_block} * words_per_thread),
                  args);
}

status launch_pieces(std::span<const piece> pieces, const piece* table, std::byte* scratch,
                     stream_handle s) noexcept {
    if (table != nullptr) {
        table_arguments args{pieces.size(), scratch, table};
        return launch(s, table_kernel, ceil_div(args.count, pieces_per_block), args);
    }
    const auto launch_next = [&](kernel which, auto args) {
        args.count = std::min(pieces.size(), std::size(args.given));
        args.scratch = scratch;
        std::ranges::copy(pieces.first(args.count), std::begin(args.given));
        pieces = pieces.subspan(args.count);
        return launch(s, which, ceil_div(args.count, pieces_per_block), args);
    };
    while (!pieces.empty()) {
        FERRY_TRY(pieces.size() <= few_pieces
                      ? launch_next(few_pieces_kernel, pieces_arguments<few_pieces>{})
                      : launch_next(pieces_kernel, pieces_arguments<pieces_per_launch>{}));
    }
    return {};
}

} // namespace ferry::detail::gpu
