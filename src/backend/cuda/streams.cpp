#include "backend/cuda/devices.hpp"

namespace ferry::detail::gpu {
namespace {

status answer(CUresult result, const char* call, bool& done) noexcept {
    done = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY ? status{} : translate(result, call);
}

status ask_capturing(stream_handle s, bool& capturing) noexcept {
    CUstreamCaptureStatus state = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUresult result = api.cuStreamIsCapturing(native(s), &state);
    const bool forbidden = result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    capturing = forbidden || state != CU_STREAM_CAPTURE_STATUS_NONE;
    return forbidden ? status{} : translate(result, "cuStreamIsCapturing");
}

/// A green context's streams take the primary context's events, and no other context's do.
status require_usable([[maybe_unused]] CUstream s, CUcontext context) noexcept {
    const status primary = require_primary(context);
#ifndef FERRY_BACKEND_HIP
    CUgreenCtx green = nullptr;
    if (!primary.ok() && api.cuStreamGetGreenCtx(s, &green) == CUDA_SUCCESS && green != nullptr)
        return {};
#endif
    return primary;
}

class cuda_streams final : public stream_ops {
public:
    ~cuda_streams() override { release_devices(); }

    status check_context() noexcept override {
        CUcontext context = nullptr;
        FERRY_TRY(FERRY_CU(cuCtxGetCurrent, &context));
        return require_primary(context);
    }

    status current_device(int& device) noexcept override {
        CUcontext context = nullptr;
        FERRY_TRY(FERRY_CU(cuCtxGetCurrent, &context));
        device = 0;
        return context == nullptr ? status{} : device_of(context, device);
    }

    /// cuCtxSynchronize would invalidate every capture on the device. Freeing waits just as long
    /// and does not; it is host memory so that this works on a full device too.
    status synchronize_device(int device) noexcept override {
        return beside_capture(device, [] {
            void* token = nullptr;
            FERRY_TRY(FERRY_CU(cuMemHostAlloc, &token, 1, CU_MEMHOSTALLOC_DEVICEMAP));
            return FERRY_CU(cuMemFreeHost, token);
        });
    }

    status create_stream(int device, int priority, bool non_blocking,
                         void*& out) noexcept override {
        return beside_capture(device, [&] {
            CUstream made = nullptr;
            const unsigned flags = non_blocking ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT;
            const status result = FERRY_CU(cuStreamCreateWithPriority, &made, flags, priority);
            out = made;
            return result;
        });
    }

    status destroy_stream(stream_handle s) noexcept override {
        return beside_capture(s.device, [&] { return FERRY_CU(cuStreamDestroy, native(s)); });
    }

    status synchronize_stream(stream_handle s) noexcept override {
        return beside_capture(s.device, [&] { return FERRY_CU(cuStreamSynchronize, native(s)); });
    }

    status query_stream(stream_handle s, bool& idle) noexcept override {
        return beside_capture(
            s.device, [&] { return answer(api.cuStreamQuery(native(s)), "cuStreamQuery", idle); });
    }

    status enqueue(stream_handle s, callback function, void* argument) noexcept override {
        return on_device(s.device,
                         [&] { return FERRY_CU(cuLaunchHostFunc, native(s), function, argument); });
    }

    status create_event(int device, bool timed, void*& out) noexcept override {
        return beside_capture(device, [&] {
            CUevent made = nullptr;
            const status result =
                FERRY_CU(cuEventCreate, &made, timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING);
            out = made;
            return result;
        });
    }

    status destroy_event(event_handle e) noexcept override {
        return beside_capture(e.device, [&] { return FERRY_CU(cuEventDestroy, native(e)); });
    }

    status record_event(event_handle e, stream_handle s) noexcept override {
        return on_device(s.device, [&] { return FERRY_CU(cuEventRecord, native(e), native(s)); });
    }

    status wait_event(stream_handle s, event_handle e) noexcept override {
        return on_device(s.device,
                         [&] { return FERRY_CU(cuStreamWaitEvent, native(s), native(e), 0); });
    }

    status synchronize_event(event_handle e) noexcept override {
        return beside_capture(e.device, [&] { return FERRY_CU(cuEventSynchronize, native(e)); });
    }

    status query_event(event_handle e, bool& done) noexcept override {
        return beside_capture(
            e.device, [&] { return answer(api.cuEventQuery(native(e)), "cuEventQuery", done); });
    }

    status elapsed(event_handle start, event_handle stop, double& ms) noexcept override {
        return beside_capture(start.device, [&] {
            float time = 0;
            const status result = FERRY_CU(cuEventElapsedTime, &time, native(start), native(stop));
            ms = time;
            return result;
        });
    }

    status identify(void* handle, identity& out) noexcept override {
        auto* const s = static_cast<CUstream>(handle);
        out = {.handle = {handle, 0}, .per_thread = s == CU_STREAM_PER_THREAD};
        if (s == CU_STREAM_LEGACY || out.per_thread) {
            FERRY_TRY(check_context());
            FERRY_TRY(current_device(out.handle.device));
        } else {
            CUcontext context = nullptr;
            FERRY_TRY(FERRY_CU(cuStreamGetCtx, s, &context));
            FERRY_TRY(require_usable(s, context));
            FERRY_TRY(device_of(context, out.handle.device));
        }
        if (s == CU_STREAM_LEGACY) {
            out.handle.native = nullptr;
            return {};
        }
        return on_device(out.handle.device, [&] {
            // Some questions about a capturing stream invalidate the capture.
            bool capturing = false;
            FERRY_TRY(ask_capturing(out.handle, capturing));
            if (capturing) return status{};
            unsigned flags = 0;
            FERRY_TRY(FERRY_CU(cuStreamGetFlags, s, &flags));
            out.non_blocking = (flags & CU_STREAM_NON_BLOCKING) != 0;
            return status{};
        });
    }

#ifndef FERRY_BACKEND_HIP
    void begin_range(const char* name) noexcept override { nvtxRangePushA(name); }
    void end_range() noexcept override { nvtxRangePop(); }
#endif
};

class cuda_capture final : public capture_ops {
public:
    status is_capturing(stream_handle s, bool& capturing) noexcept override {
        const auto ask = [&] { return ask_capturing(s, capturing); };
        // Every pooled allocation asks. Only the default streams depend on the current context.
        const bool names_itself = s.native != nullptr && native(s) != CU_STREAM_PER_THREAD;
        if (names_itself && state_of(s.device).is_alive() && ask().ok()) return {};
        return on_device(s.device, ask);
    }

#ifndef FERRY_BACKEND_HIP
    status capture_id(stream_handle s, std::uint64_t& id) noexcept override {
        return on_device(s.device, [&] {
            CUstreamCaptureStatus state = CU_STREAM_CAPTURE_STATUS_NONE;
            return FERRY_CU(cuStreamGetCaptureInfo, native(s), &state, &id, nullptr, nullptr,
                            nullptr, nullptr);
        });
    }

    status on_graph_destroyed(stream_handle s, callback function,
                              void* argument) noexcept override {
        return beside_capture(s.device, [&]() -> status {
            CUstreamCaptureStatus state = CU_STREAM_CAPTURE_STATUS_NONE;
            CUgraph graph = nullptr;
            FERRY_TRY(FERRY_CU(cuStreamGetCaptureInfo, native(s), &state, nullptr, &graph, nullptr,
                               nullptr, nullptr));
            if (state != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
                return {outcome::capture, "cuStreamGetCaptureInfo", "the capture was invalidated"};
            }
            CUuserObject object = nullptr;
            FERRY_TRY(FERRY_CU(cuUserObjectCreate, &object, argument, function, 1,
                               CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
            return FERRY_CU(cuGraphRetainUserObject, graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
        });
    }
#endif
};

} // namespace

void add_streams(backend& out) {
    out.streams = std::make_unique<cuda_streams>();
    out.capture = std::make_unique<cuda_capture>();
}

} // namespace ferry::detail::gpu
