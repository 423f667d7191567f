// The calls that HIP spells differently from CUDA's driver API, or lacks.

#include "backend/cuda/api.hpp"

namespace ferry::inline FERRY_ABI::detail::gpu {

driver_api api;

namespace {

CUcontext context_of(int device) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is only ever compared
    return reinterpret_cast<CUcontext>(static_cast<std::uintptr_t>(device) + 1);
}
int device_in(CUcontext context) { return static_cast<int>(bits_of(context) - 1); }
int device_in(CUmemLocation where) {
    return where.type == CU_MEM_LOCATION_TYPE_HOST ? hipCpuDeviceId : where.id;
}

/// The devices to go back to. Scopes nest four deep at most.
constinit thread_local std::array<int, 8> earlier_devices{};
constinit thread_local std::size_t depth = 0;

struct host_function {
    void (*function)(void*);
    void* argument;
};

} // namespace

CUresult driver_api::cuCtxGetCurrent(CUcontext* out) {
    int device = 0;
    const CUresult result = hipGetDevice(&device);
    *out = context_of(device);
    return result;
}

CUresult driver_api::cuCtxPushCurrent(CUcontext context) {
    CUresult result = hipGetDevice(&earlier_devices[depth]);
    if (result == hipSuccess) result = cuCtxSetCurrent(context);
    if (result == hipSuccess) ++depth;
    return result;
}

CUresult driver_api::cuCtxPopCurrent(CUcontext*) { return hipSetDevice(earlier_devices[--depth]); }
CUresult driver_api::cuCtxSetCurrent(CUcontext context) { return hipSetDevice(device_in(context)); }
CUresult driver_api::cuCtxGetDevice(int* out) { return hipGetDevice(out); }

CUresult driver_api::cuDevicePrimaryCtxRetain(CUcontext* out, int device) {
    *out = context_of(device);
    return hipSuccess;
}

/// HIP has no such id, so a hipDeviceReset goes unnoticed.
CUresult driver_api::cuCtxGetId(CUcontext context, unsigned long long* out) {
    const CUresult result = context == nullptr ? cuCtxGetCurrent(&context) : hipSuccess;
    *out = bits_of(context);
    return result;
}

CUresult driver_api::cuStreamGetCtx(CUstream s, CUcontext* out) {
    const int device = hipGetStreamDeviceId(s);
    *out = context_of(device);
    return device >= 0 ? hipSuccess : hipErrorInvalidHandle;
}

/// HIP 5.2 declares hipLaunchHostFunc, but does not define it.
CUresult driver_api::cuLaunchHostFunc(CUstream s, void (*function)(void*), void* argument) {
    auto* const queued = new (std::nothrow) host_function{function, argument};
    if (queued == nullptr) return hipErrorOutOfMemory;
    const auto run = [](hipStream_t, hipError_t, void* self) {
        const std::unique_ptr<host_function> mine(static_cast<host_function*>(self));
        mine->function(mine->argument);
    };
    const CUresult result = hipStreamAddCallback(s, run, queued, 0);
    if (result != hipSuccess) delete queued;
    return result;
}

CUresult driver_api::cuFuncGetAttribute(int* out, CUfunction_attribute which, CUfunction kernel) {
    hipFuncAttributes all{};
    const CUresult result = hipFuncGetAttributes(&all, kernel);
    *out = std::array{all.maxThreadsPerBlock, static_cast<int>(all.sharedSizeBytes),
                      all.maxDynamicSharedSizeBytes}
               .at(which);
    return result;
}

CUresult driver_api::cuMemAdvise(CUdeviceptr p, std::size_t bytes, CUmem_advise what,
                                 CUmemLocation about) {
    return hipMemAdvise(p, bytes, what, device_in(about));
}

/// Only hipFree and hipHostFree are documented to wait for the device.
CUresult driver_api::cuMemHostUnregister(void* p) {
    const CUresult waited = hipDeviceSynchronize();
    return waited == hipSuccess ? hipHostUnregister(p) : waited;
}

CUresult driver_api::cuMemPrefetchAsync(CUdeviceptr p, std::size_t bytes, CUmemLocation to, int,
                                        CUstream s) {
    return hipMemPrefetchAsync(p, bytes, device_in(to), s);
}

CUresult driver_api::cuMemcpy2DAsync(const CUDA_MEMCPY2D* args, CUstream s) {
    return hipMemcpy2DAsync(args->dstDevice, args->dstPitch, args->srcDevice, args->srcPitch,
                            args->WidthInBytes, args->Height, hipMemcpyDefault, s);
}

CUresult driver_api::cuMemcpy3DPeerAsync(const CUDA_MEMCPY2D* args, CUstream s) {
    return cuMemcpy2DAsync(args, s);
}

CUresult driver_api::cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, std::size_t bytes,
                                   CUstream s) {
    return hipMemcpyAsync(dst, src, bytes, hipMemcpyDefault, s);
}

CUresult driver_api::cuMemcpyPeerAsync(CUdeviceptr dst, CUcontext to, CUdeviceptr src,
                                       CUcontext from, std::size_t bytes, CUstream s) {
    return hipMemcpyPeerAsync(dst, device_in(to), src, device_in(from), bytes, s);
}

int load_api() { // the runtime is linked
    int count = 0;
    hipError_t result = hipInit(0);
    if (result == hipSuccess) result = hipGetDeviceCount(&count);
    if (result != hipSuccess) raise(failure::no_device, "hipInit", hipGetErrorString(result));
    return count;
}

CUfunction find_kernel(const void* symbol) {
    hipFuncAttributes attributes{};
    check(hipFuncGetAttributes(&attributes, symbol), "loading ferry's kernels");
    return symbol;
}

CUfunction find_user_kernel(const void* symbol, runtime_lookup /*find*/) {
    hipFuncAttributes attributes{};
    if (hipFuncGetAttributes(&attributes, symbol) == hipSuccess) return symbol;
    (void)hipGetLastError();
    return nullptr;
}

void* find_variable(const void* symbol, runtime_lookup /*find*/) {
    void* found = nullptr;
    return hipGetSymbolAddress(&found, symbol) == hipSuccess ? found : nullptr;
}

std::pair<CUresult, const char*> peek_runtime_error() {
    const CUresult error = hipPeekAtLastError();
    return {error, hipGetErrorString(error)};
}

pointer_info locate(const void* address) {
    hipPointerAttribute_t facts{};
    const CUresult result = hipPointerGetAttributes(&facts, address);
    // Before HIP 6 an unknown address is an error; from then on it has no device pointer.
    if (result == hipErrorInvalidValue) (void)hipGetLastError();
    if (result == hipErrorInvalidValue || (result == hipSuccess && facts.devicePointer == nullptr))
        return {};
    check(result, "hipPointerGetAttributes");
#if HIP_VERSION_MAJOR >= 6
    const bool on_host = facts.type == hipMemoryTypeHost;
#else
    const bool on_host = facts.memoryType == hipMemoryTypeHost;
#endif
    if (on_host && facts.isManaged == 0 && facts.devicePointer != address)
        return {.locked_elsewhere = true};
    return {facts.isManaged != 0 ? space::managed
            : on_host            ? space::pinned
                                 : space::device,
            std::max(facts.device, 0)};
}

/// HIP has priorities only for streams.
void launch_urgently(CUfunction kernel, unsigned blocks, void* arguments, CUstream s) {
    FERRY_CU(cuLaunchKernel, kernel, blocks, 1, 1, threads_per_block, 1, 1, 0, s, &arguments,
             nullptr);
}

failure classify(CUresult result) noexcept {
    switch (result) {
    case hipErrorOutOfMemory: return failure::out_of_memory;
    case hipErrorNotSupported: return failure::unsupported;
    case hipErrorStreamCaptureUnjoined: return failure::unjoined;
    case hipErrorNoDevice:
    case hipErrorInsufficientDriver: return failure::no_device;
    case hipErrorECCNotCorrectable:
    case hipErrorIllegalAddress:
    case hipErrorLaunchTimeOut:
    case hipErrorAssert:
    case hipErrorLaunchFailure: return failure::device_fault;
    default:
        const bool about_capture = result >= hipErrorStreamCaptureUnsupported &&
                                   result <= hipErrorStreamCaptureWrongThread;
        return about_capture ? failure::capture : failure::other;
    }
}

void raise_failure(CUresult result, const char* call) {
    (void)hipGetLastError(); // the failure is ferry's to report
    raise(classify(result), call, hipGetErrorString(result));
}

} // namespace ferry::inline FERRY_ABI::detail::gpu
