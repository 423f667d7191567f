#include "backend/cuda/api.hpp"

#include <gsl/util>

namespace ferry::inline FERRY_ABI::detail::gpu {
namespace {

/// Asks the driver about a stream. Every pooled allocation does, and only the default streams
/// depend on the current context.
template <class Question> CUresult ask(stream_handle s, const Question& question) {
    const bool names_itself = s.native != nullptr && native(s) != CU_STREAM_PER_THREAD;
    if (names_itself && state_of(s.device).is_alive() && question() == CUDA_SUCCESS)
        return CUDA_SUCCESS;
    const on_device scope(s.device);
    return question();
}

class cuda_capture final : public capture_ops {
    bool is_capturing(stream_handle s) override { return gpu::is_capturing(s); }

    std::uint64_t capture_id(stream_handle s) override {
        if (s.native == nullptr) return 0;
        CUstreamCaptureStatus state = CU_STREAM_CAPTURE_STATUS_NONE;
        cuuint64_t id = 0;
        const auto question = [&] {
            return api.cuStreamGetCaptureInfo(native(s), &state, &id, nullptr, nullptr, nullptr,
                                              nullptr);
        };
        check(ask(s, question), "cuStreamGetCaptureInfo");
        return state == CU_STREAM_CAPTURE_STATUS_ACTIVE ? id + 1 : 0;
    }

#ifndef FERRY_BACKEND_HIP // 5.2 has no user objects
    void on_graph_destroyed(stream_handle s, callback function, void* argument) override {
        const beside_capture scope(s.device);
        CUstreamCaptureStatus state = CU_STREAM_CAPTURE_STATUS_NONE;
        CUgraph graph = nullptr;
        FERRY_CU(cuStreamGetCaptureInfo, native(s), &state, nullptr, &graph, nullptr, nullptr,
                 nullptr);
        if (state != CU_STREAM_CAPTURE_STATUS_ACTIVE)
            raise(failure::capture, "cuStreamGetCaptureInfo", "the capture was invalidated");
        CUuserObject object = nullptr;
        FERRY_CU(cuUserObjectCreate, &object, argument, function, 1,
                 CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
        FERRY_CU(cuGraphRetainUserObject, graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    }
#endif

    void begin_capture(stream_handle s) override {
        const on_device scope(s.device);
        FERRY_CU(cuStreamBeginCapture, native(s), CU_STREAM_CAPTURE_MODE_RELAXED);
    }

    void* end_capture(stream_handle s, bool keep) override {
        const beside_capture scope(s.device);
        CUgraph recorded = nullptr;
        const CUresult ended = api.cuStreamEndCapture(native(s), &recorded);
        const auto drop = gsl::finally([&] {
            if (recorded != nullptr) (void)api.cuGraphDestroy(recorded);
        });
        if (!keep) return nullptr;
        check(ended, "cuStreamEndCapture");
        CUgraphExec runnable = nullptr;
        FERRY_CU(cuGraphInstantiateWithFlags, &runnable, recorded, 0);
        return runnable;
    }

    void launch_graph(graph_handle graph, stream_handle s) override {
        const on_device scope(s.device);
        FERRY_CU(cuGraphLaunch, static_cast<CUgraphExec>(graph.native), native(s));
    }

    void destroy_graph(graph_handle graph) override {
        const beside_capture scope(graph.device);
        FERRY_CU(cuGraphExecDestroy, static_cast<CUgraphExec>(graph.native));
    }
};

} // namespace

bool is_capturing(stream_handle s) {
    CUstreamCaptureStatus state = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUresult result = ask(s, [&] { return api.cuStreamIsCapturing(native(s), &state); });
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return true;
    check(result, "cuStreamIsCapturing");
    return state != CU_STREAM_CAPTURE_STATUS_NONE;
}

void add_capture(backend& out) { out.capture = std::make_unique<cuda_capture>(); }

} // namespace ferry::inline FERRY_ABI::detail::gpu
