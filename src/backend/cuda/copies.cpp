#include "backend/cuda/api.hpp"
#include "base/thresholds.hpp"

#include <cstring>
#include <numeric>
#include <optional>

namespace ferry::inline FERRY_ABI::detail::gpu {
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
void launch(stream_handle s, std::size_t which, std::size_t blocks, Arguments arguments) {
    const on_device scope(s.device);
    load_kernels(s.device);
    launch_urgently(scope.state.kernels[which], static_cast<unsigned>(std::min(blocks, max_blocks)),
                    &arguments, native(s));
}

std::size_t blocks_for(const walk& words) {
    return ceil_div(words.count, std::size_t{threads_per_block} * words_per_thread);
}

void launch_fill(std::byte* dst, const shape& rows, std::span<const std::byte> pattern,
                 stream_handle s) {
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
    for (; args.period % widest_word != 0 && args.period * 2 <= max_pattern_bytes; args.period *= 2)
        std::copy_n(std::begin(args.pattern), args.period, std::begin(args.pattern) + args.period);
    const std::size_t word = word_for(bits_of(dst) | args.period, rows);
    args.words = walk::over_targets(rows, word);
    launch(s, version(fill_rows_kernel, word), blocks_for(args.words), args);
}

/// If so, it also sees to it that the copy need not pass through the host.
bool between_devices(typed_pointer dst, typed_pointer src) {
    if (dst.where != space::device || src.where != space::device || dst.device == src.device)
        return false;
#ifndef FERRY_BACKEND_HIP
    enable_peer_access(dst.device, src.device);
#endif
    return true;
}

CUcontext context_of(typed_pointer memory) { return on_device(memory.device).state.context; }

/// The fields that the driver's 2D and 3D descriptions share.
template <class Description>
Description describe_rows(typed_pointer dst, typed_pointer src, std::size_t width, const axis& rows,
                          CUmemorytype type) noexcept {
    Description result{};
    result.dstMemoryType = result.srcMemoryType = type;
    result.dstDevice = address_of(dst.address);
    result.srcDevice = address_of(src.address);
    result.dstPitch = rows.dst_stride;
    result.srcPitch = rows.src_stride;
    result.WidthInBytes = width;
    result.Height = rows.extent;
    return result;
}

class cuda_copies final : public copy_ops {
public:
    explicit cuda_copies(bool reaches_pageable) : reaches_pageable_(reaches_pageable) {}

private:
    /// A driver that need not stage pageable memory may also read it later.
    void finish_reading(typed_pointer src, stream_handle s) const {
        if (!reaches_pageable_ || src.where != space::host) return;
        const relaxed_capture relaxed;
        FERRY_CU(cuStreamSynchronize, native(s));
    }

    void copy(copy_kind kind, typed_pointer dst, typed_pointer src, std::size_t bytes,
              stream_handle s) override {
        const on_device scope(s.device);
        queue_flat(kind, dst, src, bytes, s);
        finish_reading(src, s);
    }

    static void queue_flat(copy_kind kind, typed_pointer dst, typed_pointer src, std::size_t bytes,
                           stream_handle s) {
        const CUdeviceptr to = address_of(dst.address);
        const CUdeviceptr from = address_of(src.address);
        if (between_devices(dst, src))
            return FERRY_CU(cuMemcpyPeerAsync, to, context_of(dst), from, context_of(src), bytes,
                            native(s));
        switch (kind) {
        case copy_kind::host_to_device:
            return FERRY_CU(cuMemcpyHtoDAsync, to, src.address, bytes, native(s));
        case copy_kind::device_to_host:
            return FERRY_CU(cuMemcpyDtoHAsync, dst.address, from, bytes, native(s));
        case copy_kind::device_to_device:
            return FERRY_CU(cuMemcpyDtoDAsync, to, from, bytes, native(s));
        default: return FERRY_CU(cuMemcpyAsync, to, from, bytes, native(s));
        }
    }

    bool copy_2d(typed_pointer dst, typed_pointer src, std::size_t width, const axis& rows,
                 stream_handle s) override {
        const on_device scope(s.device);
        const auto [min, max] = std::minmax(rows.dst_stride, rows.src_stride);
        if (min < width || max > scope.state.max_pitch) return false;
        if (between_devices(dst, src)) {
            auto args =
                describe_rows<CUDA_MEMCPY3D_PEER>(dst, src, width, rows, CU_MEMORYTYPE_DEVICE);
            args.dstContext = context_of(dst);
            args.srcContext = context_of(src);
            args.dstHeight = args.srcHeight = rows.extent;
            args.Depth = 1;
            FERRY_CU(cuMemcpy3DPeerAsync, &args, native(s));
            return true;
        }
        const auto args =
            describe_rows<CUDA_MEMCPY2D>(dst, src, width, rows, CU_MEMORYTYPE_UNIFIED);
        const CUresult result = api.cuMemcpy2DAsync(&args, native(s));
        // Within a device the driver may refuse a pitch that it did not choose itself.
        if (result != CUDA_ERROR_INVALID_VALUE) check(result, "cuMemcpy2DAsync");
        finish_reading(src, s);
        return result == CUDA_SUCCESS;
    }

    void copy_strided(std::byte* dst, const std::byte* src, const shape& rows,
                      stream_handle s) override {
        const std::size_t word = word_for(bits_of(dst) | bits_of(src), rows);
        if (const auto args = word == rows.width ? as_transpose(dst, src, rows) : std::nullopt) {
            const std::size_t tiles =
                ceil_div(args->across, tile_side(word)) * ceil_div(args->down, tile_side(word));
            return launch(s, version(transpose_kernel, word), tiles * args->planes.count, *args);
        }
        const walk words = walk::over(rows, word);
        launch(s, version(rows_kernel, word), blocks_for(words), rows_arguments{dst, src, words});
    }

#ifndef FERRY_BACKEND_HIP
    void copy_list(std::span<const piece> pieces, std::byte* scratch, stream_handle s) override {
        const on_device scope(s.device);
        constexpr std::size_t max = 32; // at a time, so that a short list allocates nothing
        std::array<CUdeviceptr, max> dsts;
        std::array<CUdeviceptr, max> srcs;
        std::array<std::size_t, max> sizes;
        for (std::size_t n = 0; !pieces.empty(); pieces = pieces.subspan(n)) {
            const bool pageable = pieces.front().src_is_pageable;
            for (n = 0; n < std::min(max, pieces.size()) && pieces[n].src_is_pageable == pageable;
                 ++n) {
                dsts[n] = address_of(pieces[n].to(scratch));
                srcs[n] = address_of(pieces[n].from(scratch));
                sizes[n] = pieces[n].bytes;
            }
            CUmemcpyAttributes all{};
            all.srcAccessOrder = pageable ? CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL
                                          : CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
            std::size_t first = 0;
#if CUDA_VERSION >= 13000
            FERRY_CU(cuMemcpyBatchAsync, dsts.data(), srcs.data(), sizes.data(), n, &all, &first, 1,
                     native(s));
#else
            std::size_t failed = 0;
            FERRY_CU(cuMemcpyBatchAsync, dsts.data(), srcs.data(), sizes.data(), n, &all, &first, 1,
                     &failed, native(s));
#endif
        }
    }
#endif

    void copy_pieces(std::span<const piece> pieces, const piece* table, std::byte* scratch,
                     stream_handle s) override {
        if (table != nullptr)
            launch(s, table_kernel, ceil_div(pieces.size(), pieces_per_block),
                   table_arguments{pieces.size(), scratch, table});
        while (table == nullptr && !pieces.empty()) {
            pieces_arguments args{std::min(pieces.size(), pieces_per_launch), scratch, {}};
            std::ranges::copy(pieces.first(args.count), std::begin(args.given));
            pieces = pieces.subspan(args.count);
            launch(s, pieces_kernel, ceil_div(args.count, pieces_per_block), args);
        }
    }

    /// The driver's memset needs none of ferry's kernels.
    void fill(typed_pointer dst, const shape& rows, std::span<const std::byte> pattern,
              stream_handle s) override {
        const on_device scope(s.device);
        const CUdeviceptr to = address_of(dst.address);
        if (rows.flat() && pattern.size() == 1)
            return FERRY_CU(cuMemsetD8Async, to, std::to_integer<unsigned char>(pattern.front()),
                            rows.width, native(s));
        if (!rows.flat() || pattern.size() != 4 || bits_of(dst.address) % 4 != 0)
            return launch_fill(dst.address, rows, pattern, s);
        unsigned value = 0;
        std::memcpy(&value, pattern.data(), sizeof value);
        FERRY_CU(cuMemsetD32Async, to, value, rows.width / 4, native(s));
    }

    void load_kernels(int device) override {
        const on_device scope(device);
        gpu::load_kernels(device);
    }

    bool reaches_pageable_;
};

} // namespace

void add_copies(backend& out) {
    out.has_copy_pieces = true;
#ifndef FERRY_BACKEND_HIP
    out.has_copy_list = api.cuMemcpyBatchAsync != nullptr;
    out.reaches_pageable =
        all_devices_have(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES);
#endif
    out.copies = std::make_unique<cuda_copies>(out.reaches_pageable);
}

} // namespace ferry::inline FERRY_ABI::detail::gpu
