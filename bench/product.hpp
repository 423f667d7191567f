#pragma once

// One kernel, which two files compile: with and without checks.

#include <ferry/ferry.hpp>

#include "kernels.hpp"

static __global__ void product_of_views(ferry::device_grid_view<float, 2> c,
                                        ferry::device_grid_view<const float, 2> a,
                                        ferry::device_grid_view<const float, 2> b) {
    const int i = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
    const int j = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    const int n = static_cast<int>(a.extent(1));
    float sum = 0;
    for (int k = 0; k < n; ++k) sum += a(i, k) * b(k, j);
    c(i, j) = sum;
}

inline ferry::launch_config tiles_of(const matrix& c) {
    return {{c.extent(1) / 16, c.extent(0) / 16}, {16, 16}};
}
