#include <cstdio>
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
        if (!needs_download<ferry::device_view<int>>()) return "device memory needs one";
        if (needs_download<std::vector<int>>() || needs_download<ferry::pinned_span<int>>())
            return "the host reads its own memory";
        return needs_download<ferry::managed_span<int>>() ? "the host reads managed memory too"
                                                          : nullptr;
    });
}
