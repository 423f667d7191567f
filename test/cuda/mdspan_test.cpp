#include <cuda/std/mdspan>

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("grids");

namespace cs = cuda::std;
using extents = cs::dextents<std::size_t, 2>;
template <class Layout> using matrix = cs::mdspan<int, extents, Layout>;

TEST_CASE("an mdspan is a grid, and a grid view converts to one") {
    std::vector<int> values = counting(6);
    auto d = ferry::to_device(matrix<cs::layout_left>(values.data(), 2, 3));
    auto h = ferry::to_host(d);
    const matrix<cs::layout_right> dense = h.view();
    const matrix<cs::layout_stride> turned = h.transposed();
    CHECK(dense(0, 1) == 3);
    CHECK(turned(1, 0) == 3);
    CHECK_REFUSED(misuse, "layout_stride", matrix<cs::layout_right>(h.transposed()));
    CHECK_REFUSED(misuse, "extents",
                  static_cast<cs::mdspan<int, cs::extents<int, 3, 3>>>(h.view()));

    const matrix<cs::layout_right> on_device = d.view();
    CHECK_REFUSED(wrong_space, "as_device", ferry::to_host(on_device));
    ferry::copy(matrix<cs::layout_right>(values.data(), 2, 3), ferry::as_device(on_device));
    CHECK(values == std::vector{1, 3, 5, 2, 4, 6});
}
