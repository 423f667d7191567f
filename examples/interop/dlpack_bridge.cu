// A shared library that dlpack_check.py loads, to pass tensors to and from PyTorch and CuPy.

#include <ferry/dlpack.hpp>

#include <numeric>

namespace {

/// Slow on purpose: a consumer that is not ordered after it reads zeros.
__global__ void number_slowly(ferry::device_grid_view<float, 2> grid) {
    for (const long long start = clock64(); clock64() - start < 200'000'000;) {
    }
    grid(blockIdx.x, threadIdx.x) = static_cast<float>(10 * blockIdx.x + threadIdx.x);
}

const ferry::stream& own_stream() {
    static const ferry::stream s{{.non_blocking = true}};
    return s;
}

} // namespace

extern "C" {

cudaStream_t bridge_stream() { return own_stream(); }

/// A padded 3 x 4 grid whose element (i, j) is 10 i + j, ready in the consumer's order.
DLManagedTensorVersioned* bridge_export(cudaStream_t consumer) {
    ferry::device_grid<float, 2> grid({3, 4}, ferry::padded, own_stream());
    number_slowly<<<3, 4, 0, own_stream()>>>(grid.on(own_stream()));
    return ferry::to_dlpack(std::move(grid), consumer);
}

/// The sum of the first row of a tensor that is ready in the order of `bridge_stream()`.
float bridge_first_row_sum(DLManagedTensorVersioned* given) {
    const auto tensor = ferry::from_dlpack<const float, 2>(given, own_stream());
    const auto row = ferry::to_host(tensor.view().slice(0, ferry::all), own_stream());
    return std::accumulate(row.data(), row.data() + row.size(), 0.0F);
}

std::size_t bridge_bytes_in_use() { return ferry::stats(ferry::space::device).in_use; }
}
