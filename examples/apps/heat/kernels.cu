#include "launch.hpp"

/// One explicit step on all but the outermost layer.
void diffuse(ferry::device_grid_view<double, 3> next, ferry::device_grid_view<const double, 3> u,
             const ferry::stream& s) {
    const std::size_t nx = u.extent(2) - 2;
    const std::size_t ny = u.extent(1) - 2;
    launch((u.extent(0) - 2) * ny * nx, s, [=] FERRY_HOST_DEVICE(std::size_t i) {
        const std::size_t x = 1 + i % nx;
        const std::size_t y = 1 + i / nx % ny;
        const std::size_t z = 1 + i / nx / ny;
        const double around = u(z, y, x - 1) + u(z, y, x + 1) + u(z, y - 1, x) + u(z, y + 1, x) +
                              u(z - 1, y, x) + u(z + 1, y, x);
        next(z, y, x) = u(z, y, x) + 0.15 * (around - 6 * u(z, y, x));
    });
}
