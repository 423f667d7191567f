#include <cstdio>
#include <cstdlib>

import ferry;

#include "../../check.hpp"
#ifdef SOLVED
#include "solution.hpp"
#else
#include "task.hpp"
#endif

int main() {
    setenv("FERRY_CHECK", "1", 1); // NOLINT(concurrency-mt-unsafe)
    return verdict([]() -> const char* {
        const ferry::stream producer;
        const ferry::stream consumer;
        ferry::device_span<int> d(1000);
        ferry::pinned_span<int> out(1000);
        relay(d, out, producer, consumer);
        return out[0] == 7 && d.read(0) == 0 ? nullptr : "the elements are wrong";
    });
}
