#include "backend/cuda/devices.hpp"

#include <limits>

namespace ferry::detail {
namespace gpu {

constinit std::span<device_state> devices;

namespace {

/// HIP marks its pools and virtual memory as beta, so there ferry does without them.
status find_extensions([[maybe_unused]] int device, [[maybe_unused]] device_state& state) noexcept {
#ifdef FERRY_BACKEND_HIP
    return {};
#else
    state.shares_managed = attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, device) != 0;
    state.shares_locked =
        attribute(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, device) != 0;
    state.has_rdma_mappings =
        attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, device) != 0;
    if (attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device) == 0) return {};
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = device_location(device);
    FERRY_TRY(FERRY_CU(cuMemPoolCreate, &state.pool, &properties));
    // The pool keeps idle memory, yet cudaMalloc in this process takes it back when it must.
    cuuint64_t keep = std::numeric_limits<cuuint64_t>::max();
    return FERRY_CU(cuMemPoolSetAttribute, state.pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep);
#endif
}

status populate(int device, device_state& state) noexcept {
    FERRY_TRY(FERRY_CU(cuCtxGetId, state.context, &state.context_id));
    state.max_pitch = static_cast<std::size_t>(attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH, device));
    return find_extensions(device, state);
}

bool is_active(int device) noexcept {
    unsigned flags = 0;
    int active = 1;
    (void)api.cuDevicePrimaryCtxGetState(device, &flags, &active);
    return active != 0;
}

status set_up(int device, device_state& state) noexcept {
    std::unique_lock held(state.set_up);
    if (state.ready) return {};
    const relaxed_capture relaxed;
    const bool first_user = !is_active(device);
    if (state.context == nullptr) {
        FERRY_TRY(FERRY_CU(cuDevicePrimaryCtxRetain, &state.context, device));
    }
    FERRY_TRY(FERRY_CU(cuCtxPushCurrent, state.context));
    const status result = populate(device, state);
    state.ready = result.ok();
    held.unlock();
    // In a new context no kernel can be running yet, so loading waits for nothing.
    if (result.ok() && first_user) (void)load_kernels(device);
    (void)api.cuCtxPopCurrent(nullptr);
    return result;
}

} // namespace

status device_scope::enter(int device) noexcept {
    device_state& state = state_of(device);
    if (!state.ready.load(std::memory_order_acquire)) {
        FERRY_TRY(set_up(device, state));
    }
    CUcontext current = nullptr;
    FERRY_TRY(FERRY_CU(cuCtxGetCurrent, &current));

    // A reset destroys every stream, event and allocation, and using one then crashes.
    unsigned long long id = 0;
    const CUresult asked = api.cuCtxGetId(state.context, &id);
    if (asked == CUDA_ERROR_CONTEXT_IS_DESTROYED ||
        (asked == CUDA_SUCCESS && id != state.context_id)) {
        return {outcome::failed, "using the device",
                "cudaDeviceReset destroyed ferry's streams and memory on it. Remove the reset, or "
                "make it the program's last use of the device"};
    }
    FERRY_TRY(translate(asked, "cuCtxGetId"));

    if (current == state.context) return {};
    // A thread with no context is on device 0 already, and any runtime call would do the same.
    if (current == nullptr && device == 0) return FERRY_CU(cuCtxSetCurrent, state.context);
    FERRY_TRY(FERRY_CU(cuCtxPushCurrent, state.context));
    pushed_ = true;
    return {};
}

status device_of(CUcontext context, int& device) noexcept {
    for (device = 0; const device_state& state : devices) {
        if (state.ready && state.context == context) return {};
        ++device;
    }
    FERRY_TRY(FERRY_CU(cuCtxPushCurrent, context));
    const status result = FERRY_CU(cuCtxGetDevice, &device);
    (void)api.cuCtxPopCurrent(nullptr);
    return result;
}

status require_primary(CUcontext context) noexcept {
    const auto is_its = [&](const device_state& state) {
        return state.ready && state.context == context;
    };
    if (context == nullptr || std::ranges::any_of(devices, is_its)) return {};
    int device = 0;
    FERRY_TRY(device_of(context, device));
    // Setting up a device whose primary context is not active would create that context.
    if (is_active(device)) FERRY_TRY(set_up(device, state_of(device)));
    return is_its(state_of(device)) ? status{} : status{outcome::foreign_context};
}

status load_kernels(int device) noexcept {
    device_state& state = state_of(device);
    if (state.has_kernels) return {};
    const std::scoped_lock held(state.set_up);
    const relaxed_capture relaxed;
    for (std::size_t i = 0; i < kernel_count && !state.has_kernels; ++i)
        FERRY_TRY(find_kernel(kernel_symbols()[i], state.kernels[i]));
    state.has_kernels = true;
    return {};
}

void release_devices() noexcept {
#ifndef FERRY_BACKEND_HIP
    for (int device = 0; const device_state& state : devices) {
        if (state.pool != nullptr && state.is_alive()) (void)api.cuMemPoolDestroy(state.pool);
        if (state.context != nullptr) (void)api.cuDevicePrimaryCtxRelease(device);
        ++device;
    }
#endif
    delete[] std::exchange(devices, {}).data();
}

} // namespace gpu

constinit const std::string_view gpu_backend_name = gpu::platform_name;

status open_gpu(backend& out, thread_group& /*threads*/) {
    using namespace gpu;
    int count = 0;
    status result = load_api();
    if (result.ok()) result = FERRY_CU(cuInit, 0);
    if (result.ok()) result = FERRY_CU(cuDeviceGetCount, &count);
    if (!result.ok()) return {outcome::no_device, result.call, result.reason};
    if (count == 0) return {outcome::no_device, "cuDeviceGetCount", "it found no device"};

    const auto size = static_cast<std::size_t>(count);
    devices = {new device_state[size], size};
    out.name = gpu_backend_name;
    out.device_count = count;
    out.native_streams = true;
    add_memory(out);
    add_streams(out);
    add_copies(out);
    return {};
}

} // namespace ferry::detail
