#include <cstdio>
#include <vector>

#include <ferry/ferry.hpp>

#include "../../check.hpp"
#ifdef SOLVED
#include "solution.hpp"
#else
#include "task.hpp"
#endif

int main() {
    return verdict([]() -> const char* {
        const ferry::stream s;
        auto y = ferry::to_device({1, 2, 3}, s);
        add(y, ferry::to_device({10, 20, 30}, s), s);
        return ferry::to_vector(y, s) == std::vector{11, 22, 33} ? nullptr : "the sums are wrong";
    });
}
