#pragma once

// The platform's functions, under the names of CUDA's driver API. The hip back end is this same
// source over another table of names.

#include "backend/backend.hpp"

#ifdef FERRY_BACKEND_HIP
#include "backend/hip/names.hpp"
#else
#include "backend/cuda/names.hpp"
#endif

namespace ferry::detail::gpu {

extern driver_api api;

/// Makes `api` usable.
status load_api() noexcept;

/// The driver's handle for one of ferry's kernels, in the current context.
status find_kernel(const void* symbol, CUfunction& out) noexcept;

status locate(const void* address, pointer_info& out) noexcept;
[[gnu::cold]] status failure(CUresult result, const char* call) noexcept;

inline status translate(CUresult result, const char* call) noexcept {
    return result == CUDA_SUCCESS ? status{} : failure(result, call);
}

// NOLINTNEXTLINE(modernize-avoid-c-style-cast): it is an integer in CUDA and a pointer in HIP
inline CUdeviceptr address_of(const void* p) noexcept { return CUdeviceptr(bits_of(p)); }
inline void* pointer_to(CUdeviceptr address) noexcept {
    return reinterpret_cast<void*>(address); // NOLINT(performance-no-int-to-ptr)
}
inline CUstream native(stream_handle s) noexcept { return static_cast<CUstream>(s.native); }
inline CUevent native(event_handle e) noexcept { return static_cast<CUevent>(e.native); }

} // namespace ferry::detail::gpu

/// Calls a driver function, and gives its result as a status that names it.
#define FERRY_CU(name, ...) ::ferry::detail::gpu::translate(api.name(__VA_ARGS__), #name)
