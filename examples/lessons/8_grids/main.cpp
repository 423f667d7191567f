#include <cstdio>
#include <vector>

import ferry;

namespace {

void print(const char* name, const ferry::host_grid<int, 2>& grid) {
    std::puts(name);
    for (std::size_t i = 0; i < grid.extent(0); ++i) {
        for (std::size_t j = 0; j < grid.extent(1); ++j) std::printf("%3d", grid(i, j));
        std::puts("");
    }
}

} // namespace

int main() {
    if (!ferry::gpu_available()) ferry::use_backend("cpu");

    const std::vector<int> values{1, 2, 3, 4, 5, 6};
    ferry::device_grid<int, 2> g({2, 3}, ferry::padded);
    std::printf("rows of %zu elements, %zu bytes apart\n", g.extent(1), g.stride_bytes(0));

    ferry::copy(g, ferry::as_grid(values, {2, 3})); // dense rows into padded ones
    ferry::fill(g.slice(ferry::all, 1), 0);         // the middle column
    print("the grid:", ferry::to_host(g));
    print("transposed:", ferry::to_host(g.transposed()));
}
