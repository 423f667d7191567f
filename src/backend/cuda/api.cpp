#include "backend/cuda/api.hpp"

#include "base/text.hpp"

#include <cuda_runtime_api.h>

namespace ferry::inline FERRY_ABI::detail::gpu {

driver_api api;

namespace {

/// For the runtime calls that fail only where CUDA is of no use at all.
void require_usable(cudaError_t error, const char* call) {
    if (error == cudaSuccess) return;
    (void)cudaGetLastError();
    raise(failure::no_device, call, cudaGetErrorString(error));
}

/// The newest of the functions that ferry needs; and a runtime takes no driver of an older major
/// version.
constexpr int least_driver = std::max(12040, CUDART_VERSION / 1000 * 1000);

constexpr int batch_version = std::max(12080, least_driver);

std::string version_text(int version) { return text(version / 1000, '.', version % 1000 / 10); }

template <class Function>
void look_up(const char* name, unsigned version, int driver, Function& out) {
    void* found = nullptr;
    const cudaError_t error =
        cudaGetDriverEntryPointByVersion(name, &found, version, cudaEnableLegacyStream, nullptr);
    if (found == nullptr && driver != 0 && driver < least_driver) {
        (void)cudaGetLastError();
        raise(failure::no_device, "the driver is too old",
              text("it is for CUDA ", version_text(driver),
                   ", and this build of ferry needs one for ", version_text(least_driver),
                   " or later"));
    }
    require_usable(error, "loading the CUDA driver");
    if (found == nullptr) raise(failure::no_device, name, "the CUDA driver lacks it");
    out = reinterpret_cast<Function>(found);
}

const char* describe(CUresult result) noexcept {
    const char* reason = nullptr;
    (void)api.cuGetErrorString(result, &reason);
    return reason != nullptr ? reason : "unknown error";
}

} // namespace

void launch_urgently(CUfunction kernel, unsigned blocks, void* arguments, CUstream s) {
    CUlaunchAttribute priority{};
    priority.id = CU_LAUNCH_ATTRIBUTE_PRIORITY;
    FERRY_CU(cuCtxGetStreamPriorityRange, nullptr, &priority.value.priority);
    const CUlaunchConfig config{blocks, 1, 1, threads_per_block, 1, 1, 0, s, &priority, 1};
    FERRY_CU(cuLaunchKernelEx, &config, kernel, &arguments, nullptr);
}

failure classify(CUresult result) noexcept {
    switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY: return failure::out_of_memory;
    case CUDA_ERROR_NOT_SUPPORTED: return failure::unsupported;

    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_STUB_LIBRARY:
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH: return failure::no_device;

    case CUDA_ERROR_STREAM_CAPTURE_UNJOINED: return failure::unjoined;

    // The errors that stay with the process.
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE: return failure::device_fault;

    default:
        const bool about_capture = result >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
                                   result <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
        return about_capture ? failure::capture : failure::other;
    }
}

int load_api() {
    int driver = 0; // stays 0 if there is none
    (void)cudaDriverGetVersion(&driver);
#define FERRY_LOAD(name, version) look_up(#name, version, driver, api.name);
    FERRY_DRIVER_FUNCTIONS(FERRY_LOAD)
    if (driver >= batch_version) {
        FERRY_BATCH_FUNCTION(FERRY_LOAD)
    }
#undef FERRY_LOAD
    int count = 0;
    if (const CUresult result = api.cuInit(0); result != CUDA_SUCCESS)
        raise(failure::no_device, "cuInit", describe(result));
    FERRY_CU(cuDeviceGetCount, &count);
    return count;
}

CUfunction find_kernel(const void* symbol) {
    CUfunction found = nullptr;
    require_usable(cudaGetFuncBySymbol(&found, symbol),
                   "loading ferry's kernels (see CMAKE_CUDA_ARCHITECTURES)");
    FERRY_CU(cuFuncLoad, found);
    return found;
}

CUfunction find_user_kernel(const void* symbol, runtime_lookup find) {
    void* found = nullptr;
    const auto error =
        static_cast<cudaError_t>((find != nullptr ? find : runtime_find_kernel)(&found, symbol));
    if (error == cudaSuccess) return static_cast<CUfunction>(found);
    (void)cudaGetLastError();
    if (error == cudaErrorInvalidDeviceFunction || error == cudaErrorInvalidSymbol ||
        error == cudaErrorInvalidResourceHandle)
        return nullptr;
    // The runtime numbers its errors as the driver does.
    raise(classify(static_cast<CUresult>(error)), "loading the kernel", cudaGetErrorString(error));
}

void* find_variable(const void* symbol, runtime_lookup find) {
    void* found = nullptr;
    return (find != nullptr ? find : runtime_find_symbol)(&found, symbol) == cudaSuccess ? found
                                                                                         : nullptr;
}

std::pair<CUresult, const char*> peek_runtime_error() {
    const cudaError_t error = cudaPeekAtLastError();
    return {static_cast<CUresult>(error), cudaGetErrorString(error)};
}

pointer_info locate(const void* address) {
    unsigned type = 0;
    unsigned managed = 0;
    int device = 0;
    CUdeviceptr start{};
    std::size_t size = 0;
    CUdeviceptr on_device{};
    std::array questions{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
                         CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                         CU_POINTER_ATTRIBUTE_RANGE_SIZE,     CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
    std::array<void*, 6> answers{&type, &managed, &device, &start, &size, &on_device};
    // This form succeeds, with zeros, on an address that the driver does not know.
    const auto ask = [&](unsigned n) {
        FERRY_CU(cuPointerGetAttributes, n, questions.data(), answers.data(), address_of(address));
    };
    ask(1); // which is a quarter faster, and enough for pageable memory
    if (type == 0) return {};
    ask(questions.size());
    if (type == CU_MEMORYTYPE_HOST && on_device != 0 && on_device != address_of(address))
        return {.locked_elsewhere = true};
    return {managed != 0                 ? space::managed
            : type == CU_MEMORYTYPE_HOST ? space::pinned
                                         : space::device,
            std::max(device, 0),
            size != 0 ? static_cast<const std::byte*>(pointer_to(start + size)) : nullptr};
}

void raise_failure(CUresult result, const char* call) {
    raise(classify(result), call, describe(result));
}

} // namespace ferry::inline FERRY_ABI::detail::gpu
