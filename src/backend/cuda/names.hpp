#pragma once

// ferry calls CUDA's driver API, not its runtime API, because the driver never reads or writes the
// error that cudaGetLastError holds for the user. The runtime only looks the functions up, so
// nothing links against the driver library.

#include <cuda.h>
#include <cudaTypedefs.h>
#include <nvtx3/nvToolsExt.h>

// ferry does without this one on a driver that is too old for it.
#if CUDA_VERSION >= 13000
#define FERRY_BATCH_FUNCTION(X) X(cuMemcpyBatchAsync, 13000)
#else
#define FERRY_BATCH_FUNCTION(X) X(cuMemcpyBatchAsync, 12080)
#endif

// Each function, with the CUDA version that introduced the signature in use.
#define FERRY_DRIVER_FUNCTIONS(X)                                                                  \
    X(cuCtxEnablePeerAccess, 4000)                                                                 \
    X(cuCtxGetCurrent, 4000)                                                                       \
    X(cuCtxGetDevice, 2000)                                                                        \
    X(cuCtxGetId, 12000)                                                                           \
    X(cuCtxGetStreamPriorityRange, 5050)                                                           \
    X(cuCtxPopCurrent, 4000)                                                                       \
    X(cuCtxPushCurrent, 4000)                                                                      \
    X(cuCtxSetCurrent, 4000)                                                                       \
    X(cuDeviceCanAccessPeer, 4000)                                                                 \
    X(cuDeviceGetAttribute, 2000)                                                                  \
    X(cuDeviceGetCount, 2000)                                                                      \
    X(cuDevicePrimaryCtxGetState, 7000)                                                            \
    X(cuDevicePrimaryCtxRelease, 11000)                                                            \
    X(cuDevicePrimaryCtxRetain, 7000)                                                              \
    X(cuDeviceTotalMem, 3020)                                                                      \
    X(cuEventCreate, 2000)                                                                         \
    X(cuEventDestroy, 4000)                                                                        \
    X(cuEventElapsedTime, 2000)                                                                    \
    X(cuEventQuery, 2000)                                                                          \
    X(cuEventRecord, 2000)                                                                         \
    X(cuEventSynchronize, 2000)                                                                    \
    X(cuFuncGetAttribute, 2020)                                                                    \
    X(cuFuncLoad, 12040)                                                                           \
    X(cuFuncSetAttribute, 9000)                                                                    \
    X(cuGetErrorString, 6000)                                                                      \
    X(cuGraphDestroy, 10000)                                                                       \
    X(cuGraphExecDestroy, 10000)                                                                   \
    X(cuGraphInstantiateWithFlags, 11040)                                                          \
    X(cuGraphLaunch, 10000)                                                                        \
    X(cuGraphRetainUserObject, 11030)                                                              \
    X(cuInit, 2000)                                                                                \
    X(cuLaunchHostFunc, 10000)                                                                     \
    X(cuLaunchKernel, 4000)                                                                        \
    X(cuLaunchKernelEx, 11060)                                                                     \
    X(cuMemAddressFree, 10020)                                                                     \
    X(cuMemAddressReserve, 10020)                                                                  \
    X(cuMemAdvise, 12020)                                                                          \
    X(cuMemAlloc, 3020)                                                                            \
    X(cuMemAllocFromPoolAsync, 11020)                                                              \
    X(cuMemAllocManaged, 6000)                                                                     \
    X(cuMemCreate, 10020)                                                                          \
    X(cuMemExportToShareableHandle, 10020)                                                         \
    X(cuMemFree, 3020)                                                                             \
    X(cuMemFreeAsync, 11020)                                                                       \
    X(cuMemFreeHost, 2000)                                                                         \
    X(cuMemGetAllocationGranularity, 10020)                                                        \
    X(cuMemGetAllocationPropertiesFromHandle, 10020)                                               \
    X(cuMemHostAlloc, 2020)                                                                        \
    X(cuMemHostGetDevicePointer, 3020)                                                             \
    X(cuMemHostRegister, 6050)                                                                     \
    X(cuMemHostUnregister, 4000)                                                                   \
    X(cuMemImportFromShareableHandle, 10020)                                                       \
    X(cuMemMap, 10020)                                                                             \
    X(cuMemPoolCreate, 11020)                                                                      \
    X(cuMemPoolDestroy, 11020)                                                                     \
    X(cuMemPoolGetAttribute, 11020)                                                                \
    X(cuMemPoolSetAccess, 11020)                                                                   \
    X(cuMemPoolSetAttribute, 11020)                                                                \
    X(cuMemPoolTrimTo, 11020)                                                                      \
    X(cuMemPrefetchAsync, 12020)                                                                   \
    X(cuMemRelease, 10020)                                                                         \
    X(cuMemSetAccess, 10020)                                                                       \
    X(cuMemUnmap, 10020)                                                                           \
    X(cuMemcpy2DAsync, 3020)                                                                       \
    X(cuMemcpy3DPeerAsync, 4000)                                                                   \
    X(cuMemcpyAsync, 4000)                                                                         \
    X(cuMemcpyDtoDAsync, 3020)                                                                     \
    X(cuMemcpyDtoHAsync, 3020)                                                                     \
    X(cuMemcpyHtoDAsync, 3020)                                                                     \
    X(cuMemcpyPeerAsync, 4000)                                                                     \
    X(cuMemsetD32Async, 3020)                                                                      \
    X(cuMemsetD8Async, 3020)                                                                       \
    X(cuPointerGetAttributes, 7000)                                                                \
    X(cuStreamBeginCapture, 10010)                                                                 \
    X(cuStreamCreateWithPriority, 5050)                                                            \
    X(cuStreamDestroy, 4000)                                                                       \
    X(cuStreamEndCapture, 10000)                                                                   \
    X(cuStreamGetCaptureInfo, 12030)                                                               \
    X(cuStreamGetCtx, 9020)                                                                        \
    X(cuStreamGetFlags, 5050)                                                                      \
    X(cuStreamGetGreenCtx, 12040)                                                                  \
    X(cuStreamGetId, 12000)                                                                        \
    X(cuStreamIsCapturing, 10000)                                                                  \
    X(cuStreamQuery, 2000)                                                                         \
    X(cuStreamSynchronize, 2000)                                                                   \
    X(cuStreamWaitEvent, 3020)                                                                     \
    X(cuThreadExchangeStreamCaptureMode, 10010)                                                    \
    X(cuUserObjectCreate, 11030)

namespace ferry::inline FERRY_ABI::detail::gpu {

inline constexpr const char* platform_name = "cuda";

struct driver_api {
#define FERRY_DECLARE(name, version) PFN_##name##_v##version name;
    FERRY_BATCH_FUNCTION(FERRY_DECLARE)
    FERRY_DRIVER_FUNCTIONS(FERRY_DECLARE)
#undef FERRY_DECLARE
};

} // namespace ferry::inline FERRY_ABI::detail::gpu
