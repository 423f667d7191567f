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
        const ferry::stream slow;
        const ferry::stream idle;
        ferry::device_span<int> a(100);
        ferry::device_span<int> b(100);
        slow.enqueue([] { std::this_thread::sleep_for(std::chrono::seconds(1)); });
        fill_both(a, b, slow, idle);
        b.wait();
        if (slow.done()) return "b waited for the slow stream";
        return a.read(0) == 1 && b.read(0) == 2 ? nullptr : "the elements are wrong";
    });
}
