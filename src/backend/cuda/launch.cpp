#include "backend/cuda/launch.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>

namespace ferry::detail::gpu {
namespace {

constexpr std::size_t max_blocks = std::size_t{1} << 22; // the kernels loop past it
/// On a thinner plane most of a tile would be empty.
constexpr std::size_t min_transposed_extent = 16;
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
        std::min(down->extent, across->extent) < min_transposed_extent) {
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

} // namespace

template <class Arguments>
status launcher::launch(std::size_t which, std::size_t blocks,
                        Arguments& arguments) const noexcept {
    void* parameter = &arguments;
    return FERRY_CU(cuLaunchKernel, device_.kernels[which],
                    static_cast<unsigned>(std::min(blocks, max_blocks)), 1, 1, threads_per_block, 1,
                    1, 0, native(stream_), &parameter, nullptr);
}

status launcher::copy(std::byte* dst, const std::byte* src, const shape& rows) const noexcept {
    const std::size_t word = word_for(bits_of(dst) | bits_of(src), rows);
    if (auto job = word == rows.width ? as_transpose(dst, src, rows) : std::nullopt) {
        const std::size_t tiles =
            ceil_div(job->across, tile_side(word)) * ceil_div(job->down, tile_side(word));
        return launch(version(transpose_kernel, word), tiles * job->planes.count, *job);
    }
    rows_arguments job{dst, src, walk::over(rows, word)};
    return launch(version(rows_kernel, word),
                  ceil_div(job.words.count, std::size_t{threads_per_block} * words_per_thread),
                  job);
}

status launcher::fill(std::byte* dst, const shape& rows,
                      std::span<const std::byte> pattern) const noexcept {
    fill_arguments job{{}, dst, pattern.size(), {}};
    std::ranges::copy(pattern, std::begin(job.pattern));

    if (rows.flat()) {
        job.words.count = rows.width;
        constexpr std::size_t block_bytes = threads_per_block * widest_word;
        const std::size_t in_step = job.period / std::gcd(job.period, block_bytes);
        const std::size_t wanted =
            std::min(ceil_div(rows.width, block_bytes * fill_words_per_thread), max_blocks / 2);
        return launch(fill_flat_kernel, round_up(wanted, in_step), job);
    }

    // A short pattern is repeated, so that it does not narrow the word.
    while (job.period % widest_word != 0 && job.period * 2 <= max_pattern_bytes) {
        std::copy_n(std::begin(job.pattern), job.period, std::begin(job.pattern) + job.period);
        job.period *= 2;
    }
    const std::size_t word = word_for(bits_of(dst) | job.period, rows);
    job.words = walk::over_targets(rows, word);
    return launch(version(fill_rows_kernel, word),
                  ceil_div(job.words.count, std::size_t{threads_per_block} * words_per_thread),
                  job);
}

status launcher::copy(std::span<const piece> pieces, const piece* table,
                      std::byte* scratch) const noexcept {
    if (table != nullptr) {
        table_arguments job{pieces.size(), scratch, table};
        return launch(table_kernel, ceil_div(job.count, pieces_per_block), job);
    }
    const auto launch_next = [&](kernel which, auto job) {
        job.count = std::min(pieces.size(), std::size(job.given));
        job.scratch = scratch;
        std::ranges::copy(pieces.first(job.count), std::begin(job.given));
        pieces = pieces.subspan(job.count);
        return launch(which, ceil_div(job.count, pieces_per_block), job);
    };
    while (!pieces.empty()) {
        FERRY_TRY(pieces.size() <= few_pieces
                      ? launch_next(few_pieces_kernel, pieces_arguments<few_pieces>{})
                      : launch_next(pieces_kernel, pieces_arguments<pieces_per_launch>{}));
    }
    return {};
}

} // namespace ferry::detail::gpu
