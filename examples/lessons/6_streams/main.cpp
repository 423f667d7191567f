#include <array>
#include <cstdio>

import ferry;

void double_all(ferry::device_span<int>& d, const ferry::stream& s); // in kernel.cu

namespace {

struct buffer {
    ferry::stream s;
    ferry::pinned_span<int> host{8'000'000, s};
    ferry::device_span<int> device{8'000'000, s};
};

} // namespace

int main() {
    if (!ferry::gpu_available()) ferry::use_backend("cpu");

    constexpr int pieces = 4;
    std::array<buffer, 2> buffers;
    for (int piece = 0; piece < pieces + 2; ++piece) {
        auto& [s, host, device] = buffers[piece % 2];
        // This waits for its own buffer only. The other is still being worked on.
        if (piece >= 2) std::printf("piece %d came back as %d\n", piece - 2, host[0]);
        if (piece >= pieces) continue;
        host[0] = piece; // a real program would fill it all here
        ferry::copy(device, host, s);
        double_all(device, s);
        ferry::copy(host, device, s);
    }
}
