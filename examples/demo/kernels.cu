#include "launch.hpp"

void add_one(ferry::device_view<int> values, const ferry::stream& s) {
    launch(values.size(), s, [=] FERRY_HOST_DEVICE(std::size_t i) { values[i] += 1; });
}

void plain_cuda_memcpy([[maybe_unused]] void* dst, [[maybe_unused]] const void* src,
                       [[maybe_unused]] std::size_t bytes) {
#ifdef __CUDACC__
    if (cudaMemcpy(dst, src, bytes, cudaMemcpyDefault) == cudaSuccess &&
        cudaDeviceSynchronize() == cudaSuccess)
        return;
#endif
    throw std::runtime_error("cudaMemcpy failed");
}
