#include "product.hpp"

namespace {

__global__ void product_of_pointers(float* c, const float* a, const float* b, int n) {
    const int i = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
    const int j = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a[i * n + k] * b[k * n + j];
    c[i * n + j] = sum;
}

} // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage)
__global__ void add(ferry::device_view<float> sum, ferry::device_view<const float> a,
                    ferry::device_view<const float> b) {
    sum[threadIdx.x] += a[threadIdx.x] + b[threadIdx.x];
}

void add_with_chevrons(ferry::device_view<float> sum, ferry::device_view<const float> a,
                       ferry::device_view<const float> b, ferry::native_stream s) {
    add<<<1, 32, 0, s>>>(sum, a, b);
}

void multiply_pointers(matrix& c, const matrix& a, const matrix& b, const ferry::stream& s) {
    ferry::launch(s, tiles_of(c), product_of_pointers, c.data(), a.data(), b.data(), c.extent(0));
}

void multiply_views(matrix& c, const matrix& a, const matrix& b, const ferry::stream& s) {
    ferry::launch(s, tiles_of(c), product_of_views, c, a, b);
}
