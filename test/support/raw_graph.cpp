#include "api/entry.hpp"

#include "support/harness.hpp"
#include "support/raw_graph.hpp"

#ifdef FERRY_HAS_CUDA
#include <cuda_runtime_api.h>
#endif

using namespace ferry::detail;

namespace {

/// Without starting ferry, for a native handle.
stream_handle handle_of(ferry::stream_ref s) {
    return access::is_native(s) ? stream_handle{s.native()} : state_of(access::owned(s))->handle();
}

void begin(stream_handle s) {
#ifdef FERRY_HAS_CUDA
    if (on_cuda()) {
        REQUIRE(cudaStreamBeginCapture(static_cast<cudaStream_t>(s.native),
                                       cudaStreamCaptureModeGlobal) == cudaSuccess);
        return;
    }
#endif
    driver().capture->begin_capture(s);
}

} // namespace

raw_graph::raw_graph(ferry::stream_ref s, const std::function<void()>& work) {
    begin(handle_of(s));
    try {
        work();
    } catch (...) {
        driver().capture->end_capture(handle_of(s), false);
        throw;
    }
    runnable_ = driver().capture->end_capture(handle_of(s), true);
}

raw_graph::~raw_graph() { driver().capture->destroy_graph({runnable_}); }

void raw_graph::launch(ferry::stream_ref s) const {
    driver().capture->launch_graph({runnable_}, handle_of(s));
}
