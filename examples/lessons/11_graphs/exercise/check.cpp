#include <cstdio>

import ferry;

#include "../../check.hpp"
#ifdef SOLVED
#include "solution.hpp"
#else
#include "task.hpp"
#endif

int main() {
    return verdict([]() -> const char* {
        const ferry::stream s;
        ferry::device_span<int> d(1, 1, s);
        ferry::pinned_span<int> out(1);
        const ferry::graph step = downloader(out, d, s);
        ferry::fill(d, 2, s);
        step.launch(s);
        return out[0] == 2 ? nullptr : "the graph repeats the value from its capture";
    });
}
