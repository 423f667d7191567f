#include "backend/cuda/devices.hpp"

#include <algorithm>
#include <cstring>

namespace ferry::detail::gpu {
namespace {

bool between_devices(typed_pointer dst, typed_pointer src) noexcept {
    return dst.where == space::device && src.where == space::device && dst.device != src.device;
}

/// Runs a call with the contexts of two devices.
template <class Call>
status on_peers(typed_pointer dst, typed_pointer src, int device, const Call& call) noexcept {
    return on_device(dst.device, [&](const device_state& to) {
        return on_device(src.device, [&](const device_state& from) {
            return on_device(device, [&] { return call(to.context, from.context); });
        });
    });
}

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
    status copy(copy_kind kind, typed_pointer dst, typed_pointer src, std::size_t bytes,
                stream_handle s) noexcept override {
        const CUdeviceptr to = address_of(dst.address);
        const CUdeviceptr from = address_of(src.address);
        if (between_devices(dst, src)) {
            return on_peers(dst, src, s.device, [&](CUcontext to_context, CUcontext from_context) {
                return FERRY_CU(cuMemcpyPeerAsync, to, to_context, from, from_context, bytes,
                                native(s));
            });
        }
        return on_device(s.device, [&] {
            switch (kind) {
            case copy_kind::host_to_device:
                return FERRY_CU(cuMemcpyHtoDAsync, to, src.address, bytes, native(s));
            case copy_kind::device_to_host:
                return FERRY_CU(cuMemcpyDtoHAsync, dst.address, from, bytes, native(s));
            case copy_kind::device_to_device:
                return FERRY_CU(cuMemcpyDtoDAsync, to, from, bytes, native(s));
            default: return FERRY_CU(cuMemcpyAsync, to, from, bytes, native(s));
            }
        });
    }

    status load_kernels(int device) noexcept override {
        return on_device(device, [&] { return gpu::load_kernels(device); });
    }

    status copy_2d(typed_pointer dst, typed_pointer src, std::size_t width, const axis& rows,
                   stream_handle s) noexcept override {
        return on_device(s.device, [&](const device_state& state) {
            const auto [least, most] = std::minmax(rows.dst_stride, rows.src_stride);
            if (least < width || most > state.max_pitch) return unsupported("this pitch");
            if (!between_devices(dst, src)) {
                const auto args =
                    describe_rows<CUDA_MEMCPY2D>(dst, src, width, rows, CU_MEMORYTYPE_UNIFIED);
                // Within a device the driver may refuse a pitch that it did not choose itself.
                const CUresult result = api.cuMemcpy2DAsync(&args, native(s));
                return result == CUDA_ERROR_INVALID_VALUE ? unsupported("this pitch")
                                                          : translate(result, "cuMemcpy2DAsync");
            }
            return on_peers(dst, src, s.device, [&](CUcontext to_context, CUcontext from_context) {
                auto args =
                    describe_rows<CUDA_MEMCPY3D_PEER>(dst, src, width, rows, CU_MEMORYTYPE_DEVICE);
                args.dstContext = to_context;
                args.srcContext = from_context;
                args.dstHeight = args.srcHeight = rows.extent;
                args.Depth = 1;
                return FERRY_CU(cuMemcpy3DPeerAsync, &args, native(s));
            });
        });
    }

    status copy_strided(std::byte* dst, const std::byte* src, const shape& rows,
                        stream_handle s) noexcept override {
        return on_device(s.device, [&] { return launch_copy(dst, src, rows, s); });
    }

#ifndef FERRY_BACKEND_HIP
    status copy_list(std::span<const piece> pieces, std::byte* scratch,
                     stream_handle s) noexcept override {
        constexpr std::size_t most = 32; // at a time, so that a short list allocates nothing
        std::array<CUdeviceptr, most> dsts;
        std::array<CUdeviceptr, most> srcs;
        std::array<std::size_t, most> sizes;
        while (!pieces.empty()) {
            const bool pageable = pieces.front().src_is_pageable;
            std::size_t n = 0;
            for (; n < std::min(most, pieces.size()) && pieces[n].src_is_pageable == pageable;
                 ++n) {
                dsts[n] = address_of(pieces[n].to(scratch));
                srcs[n] = address_of(pieces[n].from(scratch));
                sizes[n] = pieces[n].bytes;
            }
            pieces = pieces.subspan(n);
            CUmemcpyAttributes all{};
            all.srcAccessOrder = pageable ? CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL
                                          : CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
            std::size_t first = 0;
            const auto queue = [&] {
#if CUDA_VERSION >= 13000
                return FERRY_CU(cuMemcpyBatchAsync, dsts.data(), srcs.data(), sizes.data(), n, &all,
                                &first, 1, native(s));
#else
                std::size_t failed = 0;
                return FERRY_CU(cuMemcpyBatchAsync, dsts.data(), srcs.data(), sizes.data(), n, &all,
                                &first, 1, &failed, native(s));
#endif
            };
            FERRY_TRY(on_device(s.device, queue));
        }
        return {};
    }
#endif

    status copy_pieces(std::span<const piece> pieces, const piece* table, std::byte* scratch,
                       stream_handle s) noexcept override {
        return on_device(s.device, [&] { return launch_pieces(pieces, table, scratch, s); });
    }

    status fill(typed_pointer dst, const shape& rows, std::span<const std::byte> pattern,
                stream_handle s) noexcept override {
        return on_device(s.device, [&] {
            const CUdeviceptr to = address_of(dst.address);
            if (rows.flat() && pattern.size() == 1) {
                const auto value = std::to_integer<unsigned char>(pattern.front());
                return FERRY_CU(cuMemsetD8Async, to, value, rows.width, native(s));
            }
            if (rows.flat() && pattern.size() == 4 && bits_of(dst.address) % 4 == 0) {
                unsigned value = 0;
                std::memcpy(&value, pattern.data(), sizeof value);
                return FERRY_CU(cuMemsetD32Async, to, value, rows.width / 4, native(s));
            }
            return launch_fill(dst.address, rows, pattern, s);
        });
    }
};

} // namespace

void add_copies(backend& out) { out.copies = std::make_unique<cuda_copies>(); }

} // namespace ferry::detail::gpu
