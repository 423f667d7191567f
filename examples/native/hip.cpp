// A HIP kernel on ferry's memory, on the user's own stream.

#include <ferry/ferry.hpp>
#include <hip/hip_runtime.h>

#include <cstdio>

__global__ void square(ferry::device_view<int> values) {
    values[threadIdx.x] *= values[threadIdx.x];
}

int main() try {
    auto d = ferry::to_device({1, 2, 3, 4});
    hipStream_t mine = nullptr;
    if (hipStreamCreate(&mine) != hipSuccess) return 1;
    {
        const auto s = ferry::stream::borrow(mine);
        hipLaunchKernelGGL(square, 1, 4, 0, s.native(), d.on(s));
    }
    const int last = d.read(3); // waits for the kernel
    std::printf("4 squared is %d\n", last);
    return hipStreamDestroy(mine) == hipSuccess && last == 16 ? 0 : 1;
} catch (const ferry::error& e) {
    std::puts(e.what());
    return e.code() == ferry::errc::no_device ? 77 : 1; // 77 tells ctest that it was skipped
}
