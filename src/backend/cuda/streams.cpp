#include "backend/cuda/api.hpp"

namespace ferry::inline FERRY_ABI::detail::gpu {
namespace {

bool is_done(CUresult result, const char* call) {
    if (result != CUDA_ERROR_NOT_READY) check(result, call);
    return result == CUDA_SUCCESS;
}

CUcontext current_context() {
    CUcontext context = nullptr;
    FERRY_CU(cuCtxGetCurrent, &context);
    return context;
}

/// Such a stream takes the primary context's events, which one from cuCtxCreate does not.
bool is_green([[maybe_unused]] CUstream s) {
#ifdef FERRY_BACKEND_HIP
    return false;
#else
    CUgreenCtx green = nullptr;
    return api.cuStreamGetGreenCtx(s, &green) == CUDA_SUCCESS && green != nullptr;
#endif
}

class cuda_streams final : public stream_ops {
public:
    ~cuda_streams() override { release_devices(); }

    int current_device() override { return current_device_number(); }

    void check_context() override {
        const CUcontext context = current_context();
        if (context != nullptr && !is_primary(context))
            raise(failure::foreign_context, "this thread's default stream");
    }

    /// cuCtxSynchronize would invalidate every capture on the device. Freeing waits just as long
    /// and does not; it is host memory so that this works on a full device too.
    void synchronize_device(int device) override {
        const beside_capture scope(device);
        void* token = nullptr;
        FERRY_CU(cuMemHostAlloc, &token, 1, CU_MEMHOSTALLOC_DEVICEMAP);
        FERRY_CU(cuMemFreeHost, token);
    }

    void* create_stream(int device, int priority, bool non_blocking) override {
        const beside_capture scope(device);
        CUstream made = nullptr;
        const unsigned flags = non_blocking ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT;
        FERRY_CU(cuStreamCreateWithPriority, &made, flags, priority);
        return made;
    }

    void destroy_stream(stream_handle s) override {
        const beside_capture scope(s.device);
        FERRY_CU(cuStreamDestroy, native(s));
    }

    void synchronize_stream(stream_handle s) override {
        const beside_capture scope(s.device);
        FERRY_CU(cuStreamSynchronize, native(s));
    }

    bool query_stream(stream_handle s) override {
        const beside_capture scope(s.device);
        return is_done(api.cuStreamQuery(native(s)), "cuStreamQuery");
    }

    void enqueue(stream_handle s, callback function, void* argument) override {
        const on_device scope(s.device);
        FERRY_CU(cuLaunchHostFunc, native(s), function, argument);
    }

    stream_info identify(void* handle) override {
        auto* const s = static_cast<CUstream>(handle);
        stream_info info{.handle = {handle, 0}, .per_thread = s == CU_STREAM_PER_THREAD};
        if (s == CU_STREAM_LEGACY || info.per_thread) {
            check_context();
            info.handle.device = current_device();
        } else {
            CUcontext context = nullptr;
            FERRY_CU(cuStreamGetCtx, s, &context);
            if (!is_primary(context) && !is_green(s)) raise(failure::foreign_context, "the stream");
            info.handle.device = device_of(context);
        }
        if (s == CU_STREAM_LEGACY) return {.handle = {nullptr, info.handle.device}};
        const on_device scope(info.handle.device);
        if (is_capturing(info.handle))
            return info; // asking for its id would invalidate the capture
        unsigned flags = 0;
        unsigned long long id = 0;
        FERRY_CU(cuStreamGetFlags, s, &flags);
        info.non_blocking = (flags & CU_STREAM_NON_BLOCKING) != 0;
        info.id = api.cuStreamGetId(s, &id) == CUDA_SUCCESS ? id + 1 : 0;
        return info;
    }

    void* create_event(int device, bool timed) override {
        const beside_capture scope(device);
        // A wait for a stream follows the device's flags by itself; one for an event does not.
        unsigned device_flags = 0;
        int active = 0;
        FERRY_CU(cuDevicePrimaryCtxGetState, device, &device_flags, &active);
        unsigned flags = timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING;
        if ((device_flags & CU_CTX_SCHED_BLOCKING_SYNC) != 0) flags |= CU_EVENT_BLOCKING_SYNC;
        CUevent made = nullptr;
        FERRY_CU(cuEventCreate, &made, flags);
        return made;
    }

    void destroy_event(event_handle e) override {
        const beside_capture scope(e.device);
        FERRY_CU(cuEventDestroy, native(e));
    }

    void record_event(event_handle e, stream_handle s) override {
        const on_device scope(s.device);
        FERRY_CU(cuEventRecord, native(e), native(s));
    }

    void wait_event(stream_handle s, event_handle e) override {
        const on_device scope(s.device);
        FERRY_CU(cuStreamWaitEvent, native(s), native(e), 0);
    }

    void synchronize_event(event_handle e) override {
        const beside_capture scope(e.device);
        FERRY_CU(cuEventSynchronize, native(e));
    }

    bool query_event(event_handle e) override {
        const beside_capture scope(e.device);
        return is_done(api.cuEventQuery(native(e)), "cuEventQuery");
    }

    double elapsed_ms(event_handle start, event_handle stop) override {
        const beside_capture scope(start.device);
        float ms = 0;
        FERRY_CU(cuEventElapsedTime, &ms, native(start), native(stop));
        return ms;
    }

#ifndef FERRY_BACKEND_HIP
    void begin_range(const char* name) override { nvtxRangePushA(name); }
    void end_range() override { nvtxRangePop(); }
#endif
};

} // namespace

void add_streams(backend& out) { out.streams = std::make_unique<cuda_streams>(); }

} // namespace ferry::inline FERRY_ABI::detail::gpu
