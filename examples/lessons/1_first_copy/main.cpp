#include <cstdio>
#include <vector>

import ferry;

int main() {
    if (!ferry::gpu_available()) ferry::use_backend("cpu");

    const std::vector<int> there{1, 2, 3};
    std::vector<int> back(3);

    ferry::device_span<int> d(3); // three ints on the GPU, freed at the closing brace
    ferry::copy(d, there);        // the destination comes first, as in an assignment
    ferry::copy(back, d);
    std::printf("back again: %d %d %d\n", back[0], back[1], back[2]);

    try {
        ferry::copy(d, std::vector<int>(4));
    } catch (const ferry::error& e) {
        std::puts(e.what());
    }
}
