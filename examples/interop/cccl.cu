// Thrust, CUB and libcu++ on ferry's memory, and ferry on theirs.

#include <ferry/thrust.hpp>

#include "check.hpp"

#include <cub/device/device_reduce.cuh>
#include <cuda/std/mdspan>
#include <cuda/std/span>
#include <cuda/stream_ref>
#include <thrust/device_vector.h>
#include <thrust/sort.h>

#include <vector>

namespace {

using matrix = cuda::std::mdspan<int, cuda::std::dextents<int, 2>, cuda::std::layout_stride>;

__global__ void first_column(cuda::std::span<int> out, matrix in) {
    out[threadIdx.x] = in(threadIdx.x, 0);
}

static_assert(!ferry::memory<thrust::device_vector<int>>); // it needs as_device

} // namespace

int main() {
    require_gpu();
    const ferry::stream s;

    auto d = ferry::to_device({-1, -4, -3, -2}, s);
    const auto view = d.on(s);
    thrust::sort(ferry::thrust_policy(s), view.data(), view.data() + view.size());
    check(d.read(3, s) == -1, "Thrust sorts a device_span, with its temporaries from the pool");

    ferry::device_span<int> sum(1, s);
    std::size_t bytes = 0;
    cub::DeviceReduce::Sum(nullptr, bytes, d.data(), sum.data(), d.size(), s);
    ferry::device_span<std::byte> workspace(bytes, ferry::no_init, s);
    cub::DeviceReduce::Sum(workspace.on(s).data(), bytes, d.read_on(s).data(), sum.on(s).data(),
                           d.size(), s);
    check(sum.read(0, s) == -10, "CUB reduces it, in a pooled workspace");

    thrust::device_vector<int> theirs(4);
    const cuda::stream_ref ref(s);
    ferry::copy(ferry::as_device(theirs), d, ref);
    s.synchronize();
    check(theirs[1] == -3, "ferry copies into a thrust::device_vector, on a cuda::stream_ref");

    ferry::device_grid<int, 2> grid({4, 3}, ferry::padded, s);
    ferry::copy(grid.slice(ferry::all, 0), std::vector{5, 6, 7, 8}, s);
    const cuda::std::span<int> out(d.on(s).data(), d.size());
    first_column<<<1, 4, 0, s>>>(out, grid.on(s));
    check(ferry::to_host(ferry::as_device(out), s)[2] == 7,
          "a kernel takes them as a cuda::std::span and mdspan");
}
