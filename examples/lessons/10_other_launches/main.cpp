#include <cstdio>

import ferry;

void library_increment(int* counter, const ferry::stream& s); // in kernel.cu, with <<<>>>

int main() {
    if (!ferry::gpu_available()) ferry::use_backend("cpu");

    const ferry::stream s;
    ferry::pinned_span<int> counter(1);
    int* const pointer = counter.on(s).data(); // from here, any work on s may use it
    for (int i = 0; i < 3; ++i) {
        library_increment(pointer, s);
        std::printf("%d\n", counter[0]); // so this waits for s, each time
    }
    counter.done_on(s); // and from here, later work on s does not
}
