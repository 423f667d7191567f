#pragma once

#include <ferry/ferry.hpp>

#include <cstdio>
#include <cstdlib>

/// These programs need a real GPU. Status 77 tells ctest that one was skipped.
inline void require_gpu() {
    if (ferry::gpu_available()) return;
    std::puts("skipped: there is no GPU");
    std::exit(77); // NOLINT(concurrency-mt-unsafe)
}

inline void check(bool right, const char* what) {
    std::printf("%s: %s\n", right ? "right" : "WRONG", what);
    if (!right) std::exit(1); // NOLINT(concurrency-mt-unsafe)
}
