#include <cstdio>

import ferry;

void improve(ferry::device_span<double>& guess, const ferry::stream& s); // in kernel.cu

int main() {
    if (!ferry::gpu_available()) ferry::use_backend("cpu");

    const ferry::stream s;
    auto guess = ferry::to_device({2.0}, s); // one value on the device
    ferry::pinned_span<double> root(1);

    const ferry::graph step = s.capture([&] { // nothing in here runs yet
        improve(guess, s);
        ferry::copy(root, guess, s);
    });
    do {
        step.launch(s);
        std::printf("%.6f\n", root[0]); // waits for that launch
    } while (root[0] * root[0] - 2 > 1e-9);
    std::printf("the device has %.6f too\n", guess.read(0));
}
