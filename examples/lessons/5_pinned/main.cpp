#include <cstdio>
#include <vector>

import ferry;

int main() try {
    if (!ferry::gpu_available()) ferry::use_backend("cpu");

    const ferry::stream s;
    const ferry::device_span<int> d(1'000'000, 42, s);
    std::vector<int> plain(d.size());
    ferry::pinned_span<int> pinned(d.size());
    std::printf("the vector is %spinned\n", ferry::is_pinned(plain) ? "" : "not ");

    ferry::copy(plain, d, s);  // returns when the data is there
    ferry::copy(pinned, d, s); // returns at once
    std::printf("plain[0] is %d\n", plain[0]);
    std::printf("pinned[0] is %d\n", pinned[0]); // this is where the host waits

    const auto guard = ferry::pin(plain); // locks existing pages for as long as it lives
    std::printf("the vector is %spinned\n", ferry::is_pinned(plain) ? "" : "not ");
} catch (const ferry::error& e) { // as on WSL2, which may refuse pin()
    std::puts(e.what());
    return e.code() == ferry::errc::backend ? 77 : 1;
}
