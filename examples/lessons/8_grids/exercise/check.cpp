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
        const std::vector values{1, 2, 3, 4, 5, 6};
        auto g = ferry::to_device(ferry::as_grid(values, {2, 3}));
        wrap_around(g);
        return ferry::to_vector(g) == std::vector{3, 2, 3, 6, 5, 6}
                   ? nullptr
                   : "the first column is not the last";
    });
}
