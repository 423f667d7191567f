#include <chrono>
#include <cstdio>
#include <thread>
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
        const ferry::stream s;
        const ferry::device_span<int> d(1000, 42, s);
        s.enqueue([] { std::this_thread::sleep_for(std::chrono::seconds(1)); });
        const auto result = start_download(d, s);
        if (s.done()) return "the download waited for the stream";
        return result[999] == 42 ? nullptr : "the elements are wrong";
    });
}
