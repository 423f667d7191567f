#pragma once

// What ferry calls that the NVIDIA platform of HIP 5.2 lacks, or spells otherwise than AMD's.
// hip_on_nvidia.cmake appends this to that platform's header.

// NOLINTBEGIN
// cuda.h has these as macros, and ferry's table of names defines them.
#undef CU_MEMHOSTALLOC_PORTABLE
#undef CU_MEMHOSTALLOC_DEVICEMAP
#undef CU_MEMHOSTREGISTER_PORTABLE
#undef CU_MEMHOSTREGISTER_DEVICEMAP
#undef CU_STREAM_LEGACY
#undef CU_STREAM_PER_THREAD

#define FERRY_AS_CUDA(hip, cuda, ...)                                                              \
    template <class... Arguments> hipError_t hip(Arguments... arguments) {                         \
        return hipCUDAErrorTohipError(cuda(arguments...));                                         \
    }
// clang-format off
FERRY_AS_CUDA(hipGraphDestroy,                    cudaGraphDestroy)
FERRY_AS_CUDA(hipGraphExecDestroy,                cudaGraphExecDestroy)
FERRY_AS_CUDA(hipGraphInstantiateWithFlags,       cudaGraphInstantiateWithFlags)
FERRY_AS_CUDA(hipGraphLaunch,                     cudaGraphLaunch)
FERRY_AS_CUDA(hipStreamBeginCapture,              cudaStreamBeginCapture)
FERRY_AS_CUDA(hipStreamEndCapture,                cudaStreamEndCapture)
FERRY_AS_CUDA(hipStreamGetCaptureInfo,            cudaStreamGetCaptureInfo)
FERRY_AS_CUDA(hipStreamIsCapturing,               cudaStreamIsCapturing)
FERRY_AS_CUDA(hipThreadExchangeStreamCaptureMode, cudaThreadExchangeStreamCaptureMode)
// clang-format on
#undef FERRY_AS_CUDA

/// Asking the stream itself would invalidate a capture.
inline int hipGetStreamDeviceId(hipStream_t) {
    int device = -1;
    return cudaGetDevice(&device), device;
}

// On AMD's platform a device pointer is a pointer, and no call needs a current context.

inline hipError_t hipMemcpyHtoDAsync(void* dst, void* src, size_t n, hipStream_t s) {
    return hipMemcpyAsync(dst, src, n, hipMemcpyHostToDevice, s);
}
inline hipError_t hipMemcpyDtoHAsync(void* dst, void* src, size_t n, hipStream_t s) {
    return hipMemcpyAsync(dst, src, n, hipMemcpyDeviceToHost, s);
}
inline hipError_t hipMemcpyDtoDAsync(void* dst, void* src, size_t n, hipStream_t s) {
    return hipMemcpyAsync(dst, src, n, hipMemcpyDeviceToDevice, s);
}
inline hipError_t hipMemsetD8Async(void* dst, unsigned char value, size_t n, hipStream_t s) {
    return hipMemsetAsync(dst, value, n, s);
}
inline hipError_t hipMemsetD32Async(void* dst, unsigned value, size_t n, hipStream_t s) {
    CUcontext current = nullptr;
    if (cuCtxGetCurrent(&current); current == nullptr) cudaSetDevice(hipGetStreamDeviceId(s));
    return hipMemsetD32Async(reinterpret_cast<hipDeviceptr_t>(dst), value, n, s);
}

inline cudaMemLocation ferry_location(int device) {
    return {device == hipCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, device};
}
#define hipMemAdvise(p, n, what, device)                                                           \
    hipCUDAErrorTohipError(                                                                        \
        cudaMemAdvise(p, n, hipMemoryAdviseTocudaMemoryAdvise(what), ferry_location(device)))
#define hipMemPrefetchAsync(p, n, device, s)                                                       \
    hipCUDAErrorTohipError(cudaMemPrefetchAsync(p, n, ferry_location(device), 0, s))

/// The platform's own takes managed memory for an error.
inline hipError_t ferry_pointer_attributes(hipPointerAttribute_t* out, const void* address) {
    cudaPointerAttributes facts{};
    if (cudaPointerGetAttributes(&facts, address) != cudaSuccess ||
        facts.type != cudaMemoryTypeManaged)
        return hipPointerGetAttributes(out, address);
    *out = {hipMemoryTypeDevice, facts.device, facts.devicePointer, facts.hostPointer, 1, 0};
    return hipSuccess;
}
#define hipPointerGetAttributes ferry_pointer_attributes
// NOLINTEND
