#pragma once

// HIP under the names of CUDA's driver API, so that it shares the cuda back end's source.
// What HIP lacks is in api.cpp.

#include <hip/hip_runtime_api.h>

#include <cstddef>

// NOLINTBEGIN
namespace ferry::inline FERRY_ABI::detail::gpu {

inline constexpr const char* platform_name = "hip";

using CUresult = hipError_t;
using CUdeviceptr = void*;
using CUstream = hipStream_t;
using CUevent = hipEvent_t;
using CUgraph = hipGraph_t;
using CUgraphExec = hipGraphExec_t;
using cuuint64_t = unsigned long long;
using CUmemoryPool = hipMemPool_t;
using CUmem_advise = hipMemoryAdvise;
using CUstreamCaptureMode = hipStreamCaptureMode;
using CUstreamCaptureStatus = hipStreamCaptureStatus;
using CUdevice_attribute = hipDeviceAttribute_t;
using CUfunction = const void*;              // a kernel is launched by its symbol
using CUcontext = struct device_as_context*; // HIP has devices, not contexts

// clang-format off
inline constexpr auto
    CUDA_SUCCESS                       = hipSuccess,
    CUDA_ERROR_INVALID_VALUE           = hipErrorInvalidValue,
    CUDA_ERROR_NOT_READY               = hipErrorNotReady,
    CUDA_ERROR_CONTEXT_IS_DESTROYED    = hipErrorContextIsDestroyed,
    CUDA_ERROR_STREAM_CAPTURE_IMPLICIT = hipErrorStreamCaptureImplicit;
inline constexpr auto
    CU_DEVICE_ATTRIBUTE_MAX_PITCH                         = hipDeviceAttributeMaxPitch,
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = hipDeviceAttributeMaxSharedMemoryPerBlock;
inline constexpr auto
    CU_MEM_ADVISE_SET_READ_MOSTLY          = hipMemAdviseSetReadMostly,
    CU_MEM_ADVISE_UNSET_READ_MOSTLY        = hipMemAdviseUnsetReadMostly,
    CU_MEM_ADVISE_SET_PREFERRED_LOCATION   = hipMemAdviseSetPreferredLocation,
    CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION = hipMemAdviseUnsetPreferredLocation,
    CU_MEM_ADVISE_SET_ACCESSED_BY          = hipMemAdviseSetAccessedBy,
    CU_MEM_ADVISE_UNSET_ACCESSED_BY        = hipMemAdviseUnsetAccessedBy;
inline constexpr unsigned
    CU_EVENT_DEFAULT             = hipEventDefault,
    CU_CTX_SCHED_BLOCKING_SYNC   = hipDeviceScheduleBlockingSync,
    CU_EVENT_BLOCKING_SYNC       = hipEventBlockingSync,
    CU_EVENT_DISABLE_TIMING      = hipEventDisableTiming,
    CU_STREAM_DEFAULT            = hipStreamDefault,
    CU_STREAM_NON_BLOCKING       = hipStreamNonBlocking,
    CU_MEM_ATTACH_GLOBAL         = hipMemAttachGlobal,
    CU_MEMHOSTALLOC_PORTABLE     = hipHostMallocPortable,
    CU_MEMHOSTALLOC_DEVICEMAP    = hipHostMallocMapped,
    CU_MEMHOSTREGISTER_PORTABLE  = hipHostRegisterPortable,
    CU_MEMHOSTREGISTER_DEVICEMAP = hipHostRegisterMapped;
inline constexpr auto CU_STREAM_CAPTURE_MODE_RELAXED = hipStreamCaptureModeRelaxed;
inline constexpr auto CU_STREAM_CAPTURE_STATUS_NONE  = hipStreamCaptureStatusNone;
inline constexpr auto CU_STREAM_CAPTURE_STATUS_ACTIVE = hipStreamCaptureStatusActive;
// clang-format on
inline const CUstream CU_STREAM_LEGACY = reinterpret_cast<CUstream>(1);
inline const CUstream CU_STREAM_PER_THREAD = hipStreamPerThread;

enum CUfunction_attribute {
    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
};

enum CUmemLocationType { CU_MEM_LOCATION_TYPE_DEVICE, CU_MEM_LOCATION_TYPE_HOST };
struct CUmemLocation {
    CUmemLocationType type;
    int id;
};

enum CUmemorytype { CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_UNIFIED };
struct CUDA_MEMCPY2D {
    CUmemorytype dstMemoryType, srcMemoryType;
    CUdeviceptr dstDevice, srcDevice;
    CUcontext dstContext, srcContext;
    std::size_t dstPitch, srcPitch, dstHeight, srcHeight, WidthInBytes, Height, Depth;
};
using CUDA_MEMCPY3D_PEER = CUDA_MEMCPY2D;

#define FERRY_SAME(cuda, hip)                                                                      \
    template <class... Arguments> static CUresult cuda(Arguments... arguments) {                   \
        return hip(arguments...);                                                                  \
    }

struct driver_api {
    // clang-format off
    FERRY_SAME(cuDeviceGetAttribute,              hipDeviceGetAttribute)
    FERRY_SAME(cuDeviceTotalMem,                  hipDeviceTotalMem)
    FERRY_SAME(cuEventCreate,                     hipEventCreateWithFlags)
    FERRY_SAME(cuEventDestroy,                    hipEventDestroy)
    FERRY_SAME(cuEventElapsedTime,                hipEventElapsedTime)
    FERRY_SAME(cuEventQuery,                      hipEventQuery)
    FERRY_SAME(cuEventRecord,                     hipEventRecord)
    FERRY_SAME(cuEventSynchronize,                hipEventSynchronize)
    FERRY_SAME(cuGraphDestroy,                    hipGraphDestroy)
    FERRY_SAME(cuGraphExecDestroy,                hipGraphExecDestroy)
    FERRY_SAME(cuGraphInstantiateWithFlags,       hipGraphInstantiateWithFlags)
    FERRY_SAME(cuGraphLaunch,                     hipGraphLaunch)
    FERRY_SAME(cuMemAlloc,                        hipMalloc)
    FERRY_SAME(cuMemAllocManaged,                 hipMallocManaged)
    FERRY_SAME(cuMemFree,                         hipFree)
    FERRY_SAME(cuMemFreeHost,                     hipHostFree)
    FERRY_SAME(cuMemHostAlloc,                    hipHostMalloc)
    FERRY_SAME(cuMemHostGetDevicePointer,         hipHostGetDevicePointer)
    FERRY_SAME(cuMemHostRegister,                 hipHostRegister)
    FERRY_SAME(cuMemcpyDtoDAsync,                 hipMemcpyDtoDAsync)
    FERRY_SAME(cuMemcpyDtoHAsync,                 hipMemcpyDtoHAsync)
    FERRY_SAME(cuMemcpyHtoDAsync,                 hipMemcpyHtoDAsync)
    FERRY_SAME(cuMemsetD8Async,                   hipMemsetD8Async)
    FERRY_SAME(cuMemsetD32Async,                  hipMemsetD32Async)
    FERRY_SAME(cuStreamBeginCapture,              hipStreamBeginCapture)
    FERRY_SAME(cuStreamEndCapture,                hipStreamEndCapture)
    FERRY_SAME(cuStreamCreateWithPriority,        hipStreamCreateWithPriority)
    FERRY_SAME(cuStreamDestroy,                   hipStreamDestroy)
    FERRY_SAME(cuStreamGetFlags,                  hipStreamGetFlags)
    FERRY_SAME(cuStreamIsCapturing,               hipStreamIsCapturing)
    FERRY_SAME(cuStreamQuery,                     hipStreamQuery)
    FERRY_SAME(cuStreamSynchronize,               hipStreamSynchronize)
    FERRY_SAME(cuStreamWaitEvent,                 hipStreamWaitEvent)
    FERRY_SAME(cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode)
    // clang-format on

    static CUresult cuCtxGetCurrent(CUcontext* out);
    static CUresult cuCtxGetDevice(int* out);
    static CUresult cuCtxGetId(CUcontext context, unsigned long long* out);
    static CUresult cuCtxPopCurrent(CUcontext*);
    static CUresult cuCtxPushCurrent(CUcontext context);
    static CUresult cuCtxSetCurrent(CUcontext context);
    static CUresult cuDevicePrimaryCtxGetState(int, unsigned*, int*) { return hipSuccess; }
    static CUresult cuDevicePrimaryCtxRetain(CUcontext* out, int device);
    static CUresult cuLaunchHostFunc(CUstream s, void (*function)(void*), void* argument);
    static CUresult cuFuncGetAttribute(int* out, CUfunction_attribute which, CUfunction kernel);
    static CUresult cuFuncSetAttribute(CUfunction kernel, CUfunction_attribute, int shared_bytes) {
        return hipFuncSetAttribute(kernel, hipFuncAttributeMaxDynamicSharedMemorySize,
                                   shared_bytes);
    }
    static CUresult cuLaunchKernel(CUfunction kernel, unsigned bx, unsigned by, unsigned bz,
                                   unsigned tx, unsigned ty, unsigned tz, unsigned shared_bytes,
                                   CUstream s, void** arguments, void**) {
        return hipLaunchKernel(kernel, dim3(bx, by, bz), dim3(tx, ty, tz), arguments, shared_bytes,
                               s);
    }
    static CUresult cuStreamGetCaptureInfo(CUstream s, CUstreamCaptureStatus* state, cuuint64_t* id,
                                           CUgraph*, void*, void*, void*) {
        return hipStreamGetCaptureInfo(s, state, id);
    }
    static CUresult cuMemAdvise(CUdeviceptr p, std::size_t bytes, CUmem_advise what,
                                CUmemLocation about);
    static CUresult cuMemHostUnregister(void* p);
    static CUresult cuMemPrefetchAsync(CUdeviceptr p, std::size_t bytes, CUmemLocation to, int,
                                       CUstream s);
    static CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* args, CUstream s);
    static CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY2D* args, CUstream s);
    static CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, std::size_t bytes, CUstream s);
    static CUresult cuMemcpyPeerAsync(CUdeviceptr dst, CUcontext to, CUdeviceptr src,
                                      CUcontext from, std::size_t bytes, CUstream s);
    static CUresult cuStreamGetId(CUstream, unsigned long long*) { return hipErrorNotSupported; }
    static CUresult cuStreamGetCtx(CUstream s, CUcontext* out);
};

#undef FERRY_SAME

} // namespace ferry::inline FERRY_ABI::detail::gpu
// NOLINTEND
