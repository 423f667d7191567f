#pragma once

// The platform's functions, under the names of CUDA's driver API, and what ferry keeps for each
// device. The hip back end is this same source over another table of names.

#include "backend/backend.hpp"
#include "backend/cuda/kernels.hpp"

#ifdef FERRY_BACKEND_HIP
#include "backend/hip/names.hpp"
#else
#include "backend/cuda/names.hpp"
#endif

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

/// Calls a driver function, and raises its failure under its name.
#define FERRY_CU(name, ...) ::ferry::detail::gpu::check(api.name(__VA_ARGS__), #name)

namespace ferry::inline FERRY_ABI::detail::gpu {

// What differs between CUDA and HIP, in their api.cpp.

extern driver_api api;
/// Makes `api` usable, and gives the number of devices.
int load_api();
/// The driver's handle for one of ferry's kernels, loaded in the current context.
CUfunction find_kernel(const void* symbol);
/// The same for a user's; null if it is none. Both leave the user's unread error, if they succeed.
CUfunction find_user_kernel(const void* symbol, runtime_lookup find);
void* find_variable(const void* symbol, runtime_lookup find);
/// Launches one of ferry's kernels ahead of the blocks that other kernels still have waiting.
void launch_urgently(CUfunction kernel, unsigned blocks, void* arguments, CUstream s);
/// The runtime's last error on this thread, which stays there, and the words for it.
std::pair<CUresult, const char*> peek_runtime_error();
pointer_info locate(const void* address);
failure classify(CUresult result) noexcept;
[[noreturn, gnu::cold]] void raise_failure(CUresult result, const char* call);

inline void check(CUresult result, const char* call) {
    if (result != CUDA_SUCCESS) raise_failure(result, call);
}

// NOLINTNEXTLINE(modernize-avoid-c-style-cast): it is an integer in CUDA and a pointer in HIP
inline CUdeviceptr address_of(const void* p) noexcept { return CUdeviceptr(bits_of(p)); }
inline void* pointer_to(CUdeviceptr address) noexcept {
    return reinterpret_cast<void*>(address); // NOLINT(performance-no-int-to-ptr)
}
inline CUstream native(stream_handle s) noexcept { return static_cast<CUstream>(s.native); }
inline CUevent native(event_handle e) noexcept { return static_cast<CUevent>(e.native); }

inline int attribute(CUdevice_attribute which, int device) noexcept {
    int value = 0;
    (void)api.cuDeviceGetAttribute(&value, which, device);
    return value;
}

inline CUmemLocation location_of(space where, int device) noexcept {
    CUmemLocation location{};
    location.type =
        where == space::device ? CU_MEM_LOCATION_TYPE_DEVICE : CU_MEM_LOCATION_TYPE_HOST;
    location.id = where == space::device ? device : 0;
    return location;
}

/// What ferry keeps for a device from its first use on.
struct device_state {
    std::mutex set_up;
    std::atomic<bool> ready = false;
    std::atomic<bool> has_kernels = false;
    CUcontext context = nullptr; ///< The primary context, which the runtime API uses too.
    unsigned long long context_id = 0;
    std::array<CUmemoryPool, pool_count> pools = {}; ///< ferry's own, if the device has pools.
    std::size_t max_pitch = 0;
    std::array<CUfunction, kernel_count> kernels = {};
    /// It says that it maps registered pages at another address than the host's, or has done so.
    std::atomic<bool> moves_registered = false;

    // For peers.cpp.
    bool has_joined = false;
    std::vector<int> peers; ///< That may reach its pools and mappings.
    std::map<const void*, std::size_t> mappings;
    std::atomic<std::uint64_t> tried_peers = 0; ///< A bit for each.

    /// Whether it has been set up and not reset since, so that its handles are valid.
    [[nodiscard]] bool is_alive(bool and_current = false) const noexcept {
        unsigned long long id = 0;
        return ready.load(std::memory_order_acquire) &&
               api.cuCtxGetId(and_current ? nullptr : context, &id) == CUDA_SUCCESS &&
               id == context_id;
    }
};

/// Filled by `open_gpu`, and emptied when that back end is destroyed.
extern constinit std::span<device_state> devices;
void release_devices() noexcept;
inline device_state& state_of(int device) noexcept {
    return devices[static_cast<std::size_t>(device)];
}

/// Makes a device's context current for a scope, and sets the device up on first use.
class on_device {
public:
    explicit on_device(int device)
        : state(state_of(device)), pushed_(!state.is_alive(true) && enter(device)) {}
    on_device(on_device&&) = delete;
    ~on_device() {
        if (pushed_) (void)api.cuCtxPopCurrent(nullptr);
    }

    const device_state& state;

private:
    [[gnu::cold]] static bool enter(int device);
    bool pushed_;
};

/// Lifts for a scope CUDA's ban on allocating, querying and waiting while some thread captures.
class relaxed_capture {
public:
    relaxed_capture() noexcept { (void)api.cuThreadExchangeStreamCaptureMode(&mode_); }
    relaxed_capture(relaxed_capture&&) = delete;
    ~relaxed_capture() { (void)api.cuThreadExchangeStreamCaptureMode(&mode_); }

private:
    CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// Both, for a call that has nothing to do with any capture in progress.
struct beside_capture : relaxed_capture, on_device {
    explicit beside_capture(int device) : on_device(device) {}
};

inline bool all_devices_have(CUdevice_attribute which) noexcept {
    for (int device = 0; std::cmp_less(device, devices.size()); ++device) {
        if (attribute(which, device) == 0) return false;
    }
    return true;
}

#ifndef FERRY_BACKEND_HIP
/// Lets a device that has just been set up reach the others' pools and mappings, and them reach
/// its.
void join_peers(int device);
/// Lets its device and that one's peers reach mapped pages.
void add_mapping(typed_pointer start, std::size_t bytes);
void remove_mapping(typed_pointer start);
/// For the driver's ordinary allocations, before a copy between two devices.
void enable_peer_access(int a, int b);
void add_virtual_memory(backend& out);
#endif

int current_device_number();

/// The device that a context belongs to.
int device_of(CUcontext context);
/// False for a context from cuCtxCreate, or a green one.
bool is_primary(CUcontext context);
/// The device must be current. The first call waits for all work on it.
void load_kernels(int device);

bool is_capturing(stream_handle s);

// Each sets its own parts of the back end.
void add_memory(backend& out);
void add_streams(backend& out);
void add_copies(backend& out);
void add_capture(backend& out);
void add_launches(backend& out);

} // namespace ferry::inline FERRY_ABI::detail::gpu
