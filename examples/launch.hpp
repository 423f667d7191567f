#pragma once

// Lets one piece of code be a kernel on a GPU and a loop on the cpu back end. This is for the
// examples and tests; it is no part of ferry. A file that uses it is compiled by nvcc where there
// is one, and otherwise as plain C++.

#include <ferry/ferry.hpp>

#ifdef __CUDACC__
template <class Body> __global__ void for_each_index(std::size_t n, Body body) {
    const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < n) body(i);
}
#endif

/// Queues `body(i)` on the stream for each i below `n`.
template <class Body> void launch(std::size_t n, const ferry::stream& s, Body body) {
#ifdef __CUDACC__
    if (ferry::backend_name() == "cuda") {
        constexpr unsigned threads = 256;
        if (n != 0) for_each_index<<<(n + threads - 1) / threads, threads, 0, s>>>(n, body);
        return;
    }
#endif
    s.enqueue([=] {
        for (std::size_t i = 0; i < n; ++i) body(i);
    });
}
