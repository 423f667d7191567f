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
        return last_two(ferry::to_device({4, 5, 6})) == std::vector{5, 6}
                   ? nullptr
                   : "those are not the last two";
    });
}
