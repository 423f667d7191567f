#include <cstdio>
#include <numeric>

import ferry;

void negate_all(ferry::managed_span<int>& m, const ferry::stream& s); // in kernel.cu

int main() try {
    if (!ferry::gpu_available()) ferry::use_backend("cpu");

    const ferry::stream s;
    ferry::managed_span<int> m(100'000);
    std::iota(m.begin(), m.end(), 1); // the host writes it directly

    ferry::prefetch(m, ferry::space::device, s); // only for speed: one transfer, not many faults
    negate_all(m, s);                            // and so does the GPU

    std::printf("%d ... %d\n", m[0], m[m.size() - 1]); // waits for the kernel
} catch (const ferry::error& e) { // as on WSL2, which lacks this kind of managed memory
    std::puts(e.what());
    return e.code() == ferry::errc::backend ? 77 : 1;
}
