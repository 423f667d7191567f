#include "backend/cuda/api.hpp"

#include <cuda_runtime_api.h>

#include <array>

namespace ferry::detail::gpu {

driver_api api;

namespace {

/// For the two runtime calls that ferry makes. They fail only where CUDA is of no use at all.
status unusable(cudaError_t error, const char* call) noexcept {
    if (error == cudaSuccess) return {};
    (void)cudaGetLastError();
    return {outcome::no_device, call, cudaGetErrorString(error)};
}

template <class Function> status look_up(const char* name, unsigned version, Function& out) {
    void* found = nullptr;
    FERRY_TRY(unusable(
        cudaGetDriverEntryPointByVersion(name, &found, version, cudaEnableLegacyStream, nullptr),
        "loading the CUDA driver"));
    if (found == nullptr) return {outcome::no_device, name, "the CUDA driver is too old"};
    out = reinterpret_cast<Function>(found);
    return {};
}

outcome classify(CUresult result) noexcept {
    switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY: return outcome::out_of_memory;
    case CUDA_ERROR_NOT_SUPPORTED: return outcome::unsupported;

    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_STUB_LIBRARY:
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH: return outcome::no_device;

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
    case CUDA_ERROR_EXTERNAL_DEVICE: return outcome::device_fault;

    default:
        const bool about_capture = result >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
                                   result <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
        return about_capture ? outcome::capture : outcome::failed;
    }
}

} // namespace

status load_api() noexcept {
    status result;
#define FERRY_LOAD(name, version) result = result.ok() ? look_up(#name, version, api.name) : result;
    FERRY_DRIVER_FUNCTIONS(FERRY_LOAD)
#undef FERRY_LOAD
    return result;
}

status find_kernel(const void* symbol, CUfunction& out) noexcept {
    FERRY_TRY(unusable(cudaGetFuncBySymbol(&out, symbol),
                       "loading ferry's kernels (see CMAKE_CUDA_ARCHITECTURES)"));
    return FERRY_CU(cuFuncLoad, out);
}

status locate(const void* address, pointer_info& out) noexcept {
    unsigned type = 0;
    unsigned managed = 0;
    int device = 0;
    CUdeviceptr start{};
    std::size_t size = 0;
    std::array questions{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                         CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                         CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    std::array<void*, 5> answers{&type, &managed, &device, &start, &size};
    // This form succeeds, with zeros, on an address that the driver does not know.
    const auto ask = [&](unsigned n) {
        return FERRY_CU(cuPointerGetAttributes, n, questions.data(), answers.data(),
                        address_of(address));
    };
    out = {};
    FERRY_TRY(ask(1)); // which is a quarter faster, and enough for pageable memory
    if (type == 0) return {};
    FERRY_TRY(ask(questions.size()));
    out.where = type == CU_MEMORYTYPE_HOST ? space::pinned : space::device;
    if (managed != 0) out.where = space::managed;
    out.device = device < 0 ? 0 : device;
    if (size != 0) out.end = static_cast<const std::byte*>(pointer_to(start + size));
    return {};
}

status failure(CUresult result, const char* call) noexcept {
    const char* reason = nullptr;
    (void)api.cuGetErrorString(result, &reason);
    return {classify(result), call, reason != nullptr ? reason : "unknown error"};
}

} // namespace ferry::detail::gpu
