#include <cstdio>
#include <cstdlib>

import ferry;

int main() {
    setenv("FERRY_CHECK", "1", 0); // NOLINT: as a rule you set this in the shell instead
    if (!ferry::gpu_available()) ferry::use_backend("cpu");

    const ferry::stream producer;
    const ferry::stream consumer;
    ferry::device_span<int> d(1000);
    ferry::pinned_span<int> out(1000);
    d.label("results");

    ferry::fill(d, 7, producer);
    try {
        ferry::copy(out, d, consumer); // nothing says that the fill comes first
    } catch (const ferry::error& e) {
        std::puts(e.what());
    }

    consumer.wait(producer);
    ferry::copy(out, d, consumer);
    std::printf("with the wait, out[0] is %d\n", out[0]);
}
