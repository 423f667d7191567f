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
        ferry::pinned_span<int> counter(1);
        s.enqueue([p = pointer_for(counter, s)] {
            std::this_thread::sleep_for(std::chrono::milliseconds(300));
            ++*p;
        });
        const int seen = counter[0];
        s.synchronize();
        return seen == 1 ? nullptr : "the host read before the library wrote";
    });
}
