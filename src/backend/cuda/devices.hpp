#pragma once

#include "backend/cuda/api.hpp"
#include "backend/cuda/kernels.hpp"

#include <array>
#include <atomic>
#include <mutex>

namespace ferry::detail::gpu {

/// What ferry keeps for a device from its first use on.
struct device_state {
    std::mutex set_up;
    std::atomic<bool> ready = false;
    CUcontext context = nullptr; ///< The primary context, which the runtime API uses too.
    unsigned long long context_id = 0;
    CUmemoryPool pool = nullptr; ///< ferry's own, if the device has pools.
    std::size_t max_pitch = 0;
    bool shares_managed = true; ///< The host may touch managed memory while a kernel runs.
    bool shares_locked = true;  ///< Locked pages have the same address on the device.
    bool has_rdma_mappings = false;
    std::atomic<bool> has_kernels = false;
    std::array<CUfunction, kernel_count> kernels = {};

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
class device_scope {
public:
    explicit device_scope(int device) noexcept : entered_(enter(device)) {}
    device_scope(const device_scope&) = delete;
    device_scope& operator=(const device_scope&) = delete;
    ~device_scope() {
        if (pushed_) (void)api.cuCtxPopCurrent(nullptr);
    }

    [[nodiscard]] status entered() const noexcept { return entered_; }

private:
    [[gnu::cold]] status enter(int device) noexcept;

    bool pushed_ = false;
    status entered_;
};

/// Lifts for a scope CUDA's ban on allocating, querying and waiting while some thread captures.
class relaxed_capture {
public:
    relaxed_capture() noexcept { (void)api.cuThreadExchangeStreamCaptureMode(&mode_); }
    relaxed_capture(const relaxed_capture&) = delete;
    relaxed_capture& operator=(const relaxed_capture&) = delete;
    ~relaxed_capture() { (void)api.cuThreadExchangeStreamCaptureMode(&mode_); }

private:
    CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// Runs a call that a capture may record.
template <class Call> status on_device(int device, const Call& call) noexcept {
    const device_state& state = state_of(device);
    const auto run = [&]() -> status {
        if constexpr (std::is_invocable_v<Call, const device_state&>) {
            return call(state);
        } else {
            return call();
        }
    };
    if (state.is_alive(true)) [[likely]]
        return run();
    const device_scope scope(device);
    FERRY_TRY(scope.entered());
    return run();
}

/// Runs a call that has nothing to do with any capture in progress.
template <class Call> status beside_capture(int device, const Call& call) noexcept {
    const relaxed_capture relaxed;
    return on_device(device, call);
}

/// The device that a context belongs to.
status device_of(CUcontext context, int& device) noexcept;
/// Fails for a context from cuCtxCreate, or a green one. Null stands for device 0's.
status require_primary(CUcontext context) noexcept;
/// The device must be current. The first call waits for all work on it.
status load_kernels(int device) noexcept;

inline int attribute(CUdevice_attribute which, int device) noexcept {
    int value = 0;
    (void)api.cuDeviceGetAttribute(&value, which, device);
    return value;
}

inline CUmemLocation device_location(int device) noexcept {
    CUmemLocation location{};
    location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    location.id = device;
    return location;
}

// These choose a kernel, its word and its grid. The stream's device must be current.
status launch_copy(std::byte* dst, const std::byte* src, const shape& rows,
                   stream_handle s) noexcept;
status launch_fill(std::byte* dst, const shape& rows, std::span<const std::byte> pattern,
                   stream_handle s) noexcept;
status launch_pieces(std::span<const piece> pieces, const piece* table, std::byte* scratch,
                     stream_handle s) noexcept;

// Each sets its own parts of the back end.
void add_memory(backend& out);
void add_streams(backend& out);
void add_copies(backend& out);

} // namespace ferry::detail::gpu
