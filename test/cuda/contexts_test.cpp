// Contexts of the user's own, and the loading of kernels.

#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("cuda" * doctest::skip(!on_cuda()));

namespace {

template <class Function> Function driver_function(const char* name, unsigned version) {
    void* found = nullptr;
    REQUIRE(cudaGetDriverEntryPointByVersion(name, &found, version, cudaEnableLegacyStream,
                                             nullptr) == cudaSuccess);
    return reinterpret_cast<Function>(found);
}

#define DRIVER(name, version, ...)                                                                 \
    REQUIRE(driver_function<PFN_##name##_v##version>(#name, version)(__VA_ARGS__) == CUDA_SUCCESS)

void enter_green_context() {
    CUdevResource all{};
    CUdevResourceDesc description = nullptr;
    CUgreenCtx green = nullptr;
    CUcontext context = nullptr;
    DRIVER(cuDeviceGetDevResource, 12040, 0, &all, CU_DEV_RESOURCE_TYPE_SM);
    DRIVER(cuDevResourceGenerateDesc, 12040, &description, &all, 1);
    DRIVER(cuGreenCtxCreate, 12040, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
    DRIVER(cuCtxFromGreenCtx, 12040, &context, green);
    DRIVER(cuCtxSetCurrent, 4000, context);
}

void enter_created_context() {
    CUcontext context = nullptr;
    CUctxCreateParams none{};
    DRIVER(cuCtxCreate, 12050, &context, &none, 0, 0);
}

} // namespace

TEST_CASE("under another context the default stream is refused, and ferry's streams work") {
    if (!in_own_process()) return;
    const ferry::stream s;
    const ferry::stream standard = ferry::stream::borrow(nullptr);
    ferry::device_span<int> d(4, s);
    std::vector<int> v(4);
    for (const auto enter : {enter_created_context, enter_green_context}) {
        enter();
        CHECK_REFUSED(misuse, "context", d.on());
        CHECK_REFUSED(misuse, "context", d.on(standard));
        CHECK_REFUSED(misuse, "context", ferry::copy(v, d));
        CHECK_REFUSED(misuse, "context", ferry::copy(v, d, nullptr));
        CHECK_REFUSED(misuse, "context", ferry::copy(v, d, cudaStreamPerThread));
        ferry::fill(d, 7, s);
        CHECK(d.read(3, s) == 7);

        cudaStream_t theirs = nullptr;
        REQUIRE(cudaStreamCreateWithFlags(&theirs, cudaStreamNonBlocking) == cudaSuccess);
        if (enter == enter_created_context) {
            CHECK_REFUSED(misuse, "context", ferry::stream::borrow(theirs));
        } else {
            const ferry::stream green = ferry::stream::borrow(theirs);
            launch_add(d.on(green), 1, green);
            REQUIRE(cudaSetDevice(0) == cudaSuccess);
            CHECK(all_equal(contents(d), 8));
        }
        REQUIRE(cudaSetDevice(0) == cudaSuccess);
        CHECK_NOTHROW(ferry::copy(v, d));
    }
}

TEST_CASE(
    "allocating, flat copies and zeroing load nothing, so they can release a polling kernel") {
    if (!in_own_process()) return;
    void* memory = nullptr;
    cudaStream_t polling = nullptr;
    cudaMalloc(&memory, sizeof(int));
    cudaMemset(memory, 0, sizeof(int));
    cudaDeviceSynchronize();
    cudaStreamCreateWithFlags(&polling, cudaStreamNonBlocking);
    launch_poll(static_cast<int*>(memory), polling);

    const ferry::stream s = free_stream();
    ferry::device_span<double> d(MiB, s);
    ferry::pinned_span<double> p(MiB, 1.5, s);
    ferry::pinned_span<double> q(MiB, s);
    const ferry::device_grid<char, 2> padded({3, 3}, ferry::padded, s);
    for (int i = 0; i < 20; ++i)
        ferry::copy(d, p, s); // so that the stream is busy for the next two
    ferry::copy(q, p, s);
    ferry::fill(p, 0, s);
    CHECK(ferry::to_host(d.clone(s), s)[MiB - 1] == 1.5);
    CHECK(q[MiB - 1] + p[MiB - 1] == 1.5);
    CHECK(cudaStreamQuery(polling) == cudaErrorNotReady);
    ferry::copy(ferry::as_device(static_cast<int*>(memory), 1), std::array{1}, s);
    CHECK(cudaStreamSynchronize(polling) == cudaSuccess);
}

TEST_CASE("after load_kernels, or in a context that ferry started, a strided copy loads nothing") {
    for (const char* const first : {"FERRY_TEST_CUDA_FIRST=0", "FERRY_TEST_CUDA_FIRST=1"}) {
        if (!in_own_process({first})) continue;
        if (setting("FERRY_TEST_CUDA_FIRST", 0) != 0) {
            cudaFree(nullptr);
            ferry::load_kernels();
        }
        const ferry::stream polling = free_stream();
        const ferry::stream s = free_stream();
        ferry::device_span<int> flags(4);
        launch_poll(flags.data(), polling);
        ferry::fill(ferry::as_grid(flags.subspan(1), {2}, {2}), 1, s);
        s.synchronize();
        CHECK_FALSE(polling.done());
        ferry::fill(flags, 1, s);
        return;
    }
}
