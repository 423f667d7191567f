#include "backend/cuda/api.hpp"
#include "base/call.hpp"

#include <gsl/util>

namespace ferry::inline FERRY_ABI::detail {
namespace gpu {

constinit std::span<device_state> devices;

namespace {

#ifndef FERRY_BACKEND_HIP // which marks its pools as beta
void create_pools(int device, device_state& state) {
    if (attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device) == 0) return;
    CUmemPoolProps properties{};
    properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = location_of(space::device, device);
    // A pool keeps idle memory, yet cudaMalloc in this process takes it back when it must.
    cuuint64_t keep = UINT64_MAX;
    // By default the driver may make a stream wait for another, to hand it memory freed there.
    int may_link_streams = 0;
    for (CUmemoryPool& pool : state.pools) {
        if (pool == nullptr) FERRY_CU(cuMemPoolCreate, &pool, &properties);
        FERRY_CU(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep);
        FERRY_CU(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES,
                 &may_link_streams);
    }
}
#endif

bool is_active(int device) noexcept {
    unsigned flags = 0;
    int active = 1;
    (void)api.cuDevicePrimaryCtxGetState(device, &flags, &active);
    return active != 0;
}

[[nodiscard]] auto push(CUcontext context) {
    FERRY_CU(cuCtxPushCurrent, context);
    return gsl::finally([] { (void)api.cuCtxPopCurrent(nullptr); });
}

void set_up(int device) {
    device_state& state = state_of(device);
    std::unique_lock held(state.set_up);
    if (state.ready) return;
    const relaxed_capture relaxed;
    const bool first_user = !is_active(device);
    if (state.context == nullptr) FERRY_CU(cuDevicePrimaryCtxRetain, &state.context, device);
    const auto current = push(state.context);
    FERRY_CU(cuCtxGetId, state.context, &state.context_id);
    state.max_pitch = static_cast<std::size_t>(attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH, device));
#ifndef FERRY_BACKEND_HIP
    // To find out by trying takes an unregistering, which waits for the device.
    state.moves_registered =
        attribute(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, device) == 0;
    create_pools(device, state);
    join_peers(device);
#endif
    state.ready = true;
    held.unlock();
    // In a new context no kernel can be running yet, so loading waits for nothing.
    if (first_user) succeeds([&] { load_kernels(device); });
}

} // namespace

bool on_device::enter(int device) {
    const device_state& state = state_of(device);
    if (!state.ready.load(std::memory_order_acquire)) set_up(device);
    CUcontext current = nullptr;
    FERRY_CU(cuCtxGetCurrent, &current);

    // A reset destroys every stream, event and allocation, and using one then crashes.
    unsigned long long id = 0;
    const CUresult asked = api.cuCtxGetId(state.context, &id);
    if (asked == CUDA_ERROR_CONTEXT_IS_DESTROYED ||
        (asked == CUDA_SUCCESS && id != state.context_id)) {
        raise(failure::other, "using the device",
              "cudaDeviceReset destroyed ferry's streams and memory on it. Remove the reset, or "
              "make it the program's last use of the device");
    }
    check(asked, "cuCtxGetId");

    if (current == state.context) return false;
    // A thread with no context is on device 0 already, and any runtime call would do the same.
    const bool stays = current == nullptr && device == 0;
    stays ? FERRY_CU(cuCtxSetCurrent, state.context) : FERRY_CU(cuCtxPushCurrent, state.context);
    return !stays;
}

int device_of(CUcontext context) {
    int device = 0;
    for (const device_state& state : devices) {
        if (state.ready && state.context == context) return device;
        ++device;
    }
    const auto current = push(context);
    FERRY_CU(cuCtxGetDevice, &device);
    return device;
}

int current_device_number() {
    CUcontext context = nullptr;
    FERRY_CU(cuCtxGetCurrent, &context);
    return context == nullptr ? 0 : device_of(context);
}

bool is_primary(CUcontext context) {
    const int device = device_of(context);
    const device_state& state = state_of(device);
    // Setting up a device whose primary context is not active would create that context.
    if (!state.ready && is_active(device)) set_up(device);
    return state.ready && state.context == context;
}

void load_kernels(int device) {
    device_state& state = state_of(device);
    if (state.has_kernels) return;
    const std::scoped_lock held(state.set_up);
    const relaxed_capture relaxed;
    for (std::size_t i = 0; i < kernel_count && !state.has_kernels; ++i)
        state.kernels[i] = find_kernel(kernel_symbols()[i]);
    state.has_kernels = true;
}

void release_devices() noexcept {
#ifndef FERRY_BACKEND_HIP
    for (int device = 0; const device_state& state : devices) {
        for (const CUmemoryPool pool : state.pools) {
            if (pool != nullptr && state.is_alive()) (void)api.cuMemPoolDestroy(pool);
        }
        if (state.context != nullptr) (void)api.cuDevicePrimaryCtxRelease(device);
        ++device;
    }
#endif
    delete[] std::exchange(devices, {}).data();
}

} // namespace gpu

constinit const std::string_view gpu_backend_name = gpu::platform_name;

backend open_gpu(thread_group& /*threads*/) {
    backend out;
    out.name = gpu_backend_name;
    out.native_streams = true;
    out.device_count = gpu::load_api();
    if (out.device_count == 0) raise(failure::no_device, "counting devices", "there is none");
    const auto size = static_cast<std::size_t>(out.device_count);
    gpu::devices = {new gpu::device_state[size], size};
    gpu::add_memory(out);
    gpu::add_streams(out);
    gpu::add_copies(out);
    gpu::add_capture(out);
    gpu::add_launches(out);
    return out;
}

} // namespace ferry::inline FERRY_ABI::detail
