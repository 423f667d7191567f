// nvcc cannot import a module, so this file includes ferry. It sees the same types.
#include <ferry/ferry.hpp>

#ifdef __CUDACC__
__global__ void square(ferry::device_view<int> values) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < values.size()) values[i] *= values[i];
}
#endif

void square_all(ferry::device_span<int>& d, const ferry::stream& s) {
#ifdef __CUDACC__
    if (ferry::backend_name() == "cuda") {
        ferry::launch(s, {(d.size() + 255) / 256, 256}, square, d);
        return;
    }
#endif
    // The same with no blocks and no threads. It runs anywhere: with no GPU it is a loop.
    const auto one = []
        FERRY_HOST_DEVICE(std::size_t i, ferry::device_view<int> v) { v[i] *= v[i]; };
    ferry::for_each_index(s, d.size(), one, d);
}
