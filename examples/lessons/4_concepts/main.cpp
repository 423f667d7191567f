#include <array>
#include <cstdio>
#include <vector>

import ferry;

namespace {

// Overloads on the same concepts that ferry::copy uses.
const char* home(const ferry::host_memory auto& /*memory*/) { return "host"; }
const char* home(const ferry::device_memory auto& /*memory*/) { return "device"; }

template <class Dst, class Src> void copy_and_tell(Dst& dst, const Src& src) {
    constexpr std::array names{"host_to_host", "host_to_device", "device_to_host",
                               "device_to_device", "automatic"};
    constexpr ferry::copy_kind kind = ferry::copy_kind_v<Dst, Src>; // known to the compiler
    ferry::copy(dst, src);
    std::printf("%-7s <- %-7s %s\n", home(dst), home(src), names[static_cast<int>(kind)]);
}

} // namespace

static_assert(!ferry::copyable<ferry::device_span<float>, std::vector<int>>);
static_assert(ferry::copy_kind_v<ferry::managed_span<int>, std::vector<int>> ==
              ferry::copy_kind::automatic);

int main() {
    if (!ferry::gpu_available()) ferry::use_backend("cpu");

    std::vector<int> v(4, 9);
    ferry::device_span<int> d(4);
    ferry::pinned_span<int> p(4);
    copy_and_tell(d, v);
    copy_and_tell(p, d);
    copy_and_tell(v, p);
    std::printf("%d arrived\n", v[3]);
}
