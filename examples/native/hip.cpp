// HIP kernels on ferry's memory: in a graph, and then on the user's own stream.

#include <ferry/ferry.hpp>
#include <hip/hip_runtime.h>

#include <cstdio>

__global__ void square(ferry::device_view<int> values) {
    values[threadIdx.x] *= values[threadIdx.x];
}

int main() try {
    auto d = ferry::to_device({1, 2, 3, 4});
    const ferry::stream own;
    const ferry::graph square_and_negate = own.capture([&] {
        ferry::launch(own, {1, 4}, square, d);
        ferry::for_each_index(
            own, 4,
            [] FERRY_HOST_DEVICE(std::size_t i, ferry::device_view<int> v) { v[i] = -v[i]; }, d);
    });
    square_and_negate.launch();

    hipStream_t mine = nullptr;
    if (hipStreamCreate(&mine) != hipSuccess) return 1;
    {
        const auto s = ferry::stream::borrow(mine);
        hipLaunchKernelGGL(square, 1, 4, 0, s.native(), d.on(s));
    }
    const int last = d.read(3); // waits for the kernel
    std::printf("4 squared twice is %d\n", last);
    return hipStreamDestroy(mine) == hipSuccess && last == 256 ? 0 : 1;
} catch (const ferry::error& e) {
    std::puts(e.what());
    return e.code() == ferry::errc::no_device ? 77 : 1; // 77 tells ctest that it was skipped
}
