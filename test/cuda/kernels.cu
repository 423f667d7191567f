// Kernels and variables for launch_test.cpp, which imports ferry.

#undef NDEBUG // so that this file's views are checked
#include <ferry/ferry.hpp>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "cuda/kernels.hpp"

// NOLINTBEGIN(misc-use-internal-linkage)
__constant__ float coefficients[4];
__device__ int counter;

__global__ void saxpy(float a, ferry::device_view<const float> x, ferry::device_view<float> y) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < y.size()) y[i] += a * x[i];
}

__global__ void write_shape(unsigned* out, int last_shared) {
    extern __shared__ unsigned char shared[];
    if (blockIdx.x + blockIdx.y + blockIdx.z + threadIdx.x + threadIdx.y + threadIdx.z != 0) return;
    static_cast<volatile unsigned char*>(shared)[last_shared] = 1;
    const unsigned all[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z};
    for (int i = 0; i < 6; ++i) out[i] = all[i];
}

__global__ void read_variables(ferry::device_view<float> out) {
    out[threadIdx.x] = coefficients[threadIdx.x] + static_cast<float>(counter);
}
// NOLINTEND(misc-use-internal-linkage)

namespace {

template <class Pair> __global__ void double_pairs(ferry::device_view<Pair> pairs) {
    for (Pair& pair : pairs) pair.y = 2.0F * static_cast<float>(pair.y);
}

template <class Pair> float doubled(const Pair& value) {
    const ferry::stream s;
    auto d = ferry::to_device(std::vector(2, value), s);
    d.resize(3, s);
    ferry::launch(s, {dim3(1), dim3(1)}, double_pairs<Pair>, d);
    return static_cast<float>(d.read(1).y) + static_cast<float>(ferry::to_vector(d)[2].x);
}

} // namespace

float (&coefficients_on_host())[4] { return coefficients; }
int& counter_on_host() { return counter; }

float doubled_half_pair(float value) { return doubled(__half2(0.0F, value)); }
float doubled_bfloat_pair(float value) { return doubled(__nv_bfloat162(0.0F, value)); }

void saxpy_with_chevrons(unsigned threads, ferry::device_view<float> y, ferry::native_stream s) {
    saxpy<<<1, threads, 0, s>>>(1, y, y);
}

void negate_with_device_lambda(ferry::device_span<float>& values, const ferry::stream& s) {
    ferry::for_each_index(
        s, values.size(),
        [] __device__(std::size_t i, ferry::device_view<float> v) { v[i] = -v[i]; }, values);
}
