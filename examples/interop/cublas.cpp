// cuBLAS multiplies padded column-major grids. The host's matrices stay row-major: copy transposes.

#include "check.hpp"

#include <cublas_v2.h>

#include <vector>

int main() {
    require_gpu();
    const ferry::stream s;
    constexpr auto blas_layout = ferry::padded | ferry::column_major;
    ferry::device_grid<double, 2> a({2, 3}, blas_layout, s);
    ferry::device_grid<double, 2> b({3, 2}, blas_layout, s);
    ferry::device_grid<double, 2> c({2, 2}, blas_layout, s);
    const std::vector<double> values{1, 2, 3, 4, 5, 6};
    ferry::copy(a, ferry::as_grid(values, {2, 3}), s);
    ferry::copy(b, ferry::as_grid(values, {3, 2}), s);

    cublasHandle_t blas = nullptr;
    check(cublasCreate(&blas) == CUBLAS_STATUS_SUCCESS, "cuBLAS starts");
    cublasSetStream(blas, s);
    const double one = 1;
    const double zero = 0;
    const auto leading = [](const auto& grid) { return static_cast<int>(grid.stride(1)); };
    cublasDgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 3, &one, a.read_on(s).data(), leading(a),
                b.read_on(s).data(), leading(b), &zero, c.on(s).data(), leading(c));

    std::vector<double> product(4);
    ferry::copy(ferry::as_grid(product, {2, 2}), c, s);
    cublasDestroy(blas);
    check(product == std::vector<double>{22, 28, 49, 64}, "the product of two padded grids");
}
