// nvcc cannot import a module, so this file includes ferry. It sees the same types.
#include <ferry/ferry.hpp>

#ifdef __CUDACC__
__global__ void square(ferry::device_view<int> values) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < values.size()) values[i] *= values[i];
}
#endif

void launch_square(ferry::device_view<int> values, const ferry::stream& s) {
#ifdef __CUDACC__
    if (ferry::backend_name() == "cuda") {
        square<<<(values.size() + 255) / 256, 256, 0, s>>>(values);
        return;
    }
#endif
    s.enqueue([=] { // with no GPU, a loop on the stream's thread
        for (std::size_t i = 0; i < values.size(); ++i) values[i] *= values[i];
    });
}
