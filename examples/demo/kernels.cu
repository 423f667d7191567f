#include <ferry/ferry.hpp>

void add_one(ferry::device_span<int>& values, const ferry::stream& s) {
    const auto add = [] FERRY_HOST_DEVICE(std::size_t i, ferry::device_view<int> v) { v[i] += 1; };
    ferry::for_each_index(s, values.size(), add, values);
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
