#include <cstdio>
#include <utility>
#include <vector>

import ferry;

#include "../../check.hpp"
#ifdef SOLVED
#include "solution.hpp"
#else
#include "task.hpp"
#endif

int main() {
    return verdict([]() -> const char* {
        std::vector<ferry::device_span<int>> kept;
        ferry::device_span<int> d(100, 7);
        keep(kept, d);
        if (kept.size() != 1 || kept[0].read(99) != 7) return "the elements were not kept";
        return ferry::stats(ferry::space::device).in_use == 400 ? nullptr : "there are two blocks";
    });
}
