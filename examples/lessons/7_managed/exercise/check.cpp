#include <chrono>
#include <cstdio>
#include <thread>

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
        ferry::managed_span<int> m(100);
        s.enqueue([] { std::this_thread::sleep_for(std::chrono::milliseconds(300)); });
        ferry::fill(m, 7, s);
        return first_of(m) == 7 ? nullptr : "the host read before the GPU wrote";
    });
}
