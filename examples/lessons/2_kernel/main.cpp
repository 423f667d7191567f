#include <cstdio>

import ferry;

void square_all(ferry::device_span<int>& d, const ferry::stream& s); // in kernel.cu

int main() {
    if (!ferry::gpu_available()) ferry::use_backend("cpu");

    const ferry::stream s; // a queue of GPU work
    auto d = ferry::to_device({1, 2, 3, 4}, s);
    square_all(d, s); // returns at once; the kernel runs later
    for (const int square : ferry::to_host(d, s)) std::printf("%d\n", square);
}
