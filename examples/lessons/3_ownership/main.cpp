#include <cstdio>
#include <utility>

import ferry;

namespace {

void show(const char* when) {
    std::printf("%-16s %4zu bytes in use\n", when, ferry::stats(ferry::space::device).in_use);
}

} // namespace

int main() {
    if (!ferry::gpu_available()) ferry::use_backend("cpu");
    {
        ferry::device_span<int> a(100, 7);
        show("made");
        const auto b = std::move(a); // b takes the memory, and a is left empty
        show("moved");
        const auto part = b.first(10); // a view borrows
        show("viewed");
        const auto c = b.clone(); // a second block has to be asked for by name
        show("cloned");
        std::printf("the view has %zu elements; the clone ends in %d\n", part.size(), c.read(99));
    }
    show("out of scope");
}
