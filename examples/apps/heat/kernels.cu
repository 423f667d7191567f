#include <ferry/ferry.hpp>

using field = ferry::device_grid_view<double, 3>;
using const_field = ferry::device_grid_view<const double, 3>;

/// One explicit step on all but the outermost layer.
void diffuse(ferry::device_grid<double, 3>& to, const ferry::device_grid<double, 3>& from,
             const ferry::stream& s) {
    const std::size_t nx = from.extent(2) - 2;
    const std::size_t ny = from.extent(1) - 2;
    const auto cell = [=] FERRY_HOST_DEVICE(std::size_t i, field next, const_field u) {
        const std::size_t x = 1 + i % nx;
        const std::size_t y = 1 + i / nx % ny;
        const std::size_t z = 1 + i / nx / ny;
        const double around = u(z, y, x - 1) + u(z, y, x + 1) + u(z, y - 1, x) + u(z, y + 1, x) +
                              u(z - 1, y, x) + u(z + 1, y, x);
        next(z, y, x) = u(z, y, x) + 0.15 * (around - 6 * u(z, y, x));
    };
    ferry::for_each_index(s, (from.extent(0) - 2) * ny * nx, cell, to, from);
}
