#pragma once

// What the exercises' checks share. Include it after ferry.

/// Runs a check, and gives the program's exit status.
template <class Check> int verdict(const Check& check) try {
    if (!ferry::gpu_available()) ferry::use_backend("cpu");
    const char* const fault = check();
    if (fault == nullptr) return std::puts("Right."), 0;
    return std::printf("Not yet: %s.\n", fault), 1;
} catch (const ferry::error& e) {
    const bool is_missing = e.code() == ferry::errc::backend;
    std::printf("%s: %s\n", is_missing ? "skipped" : "Not yet", e.what());
    return is_missing ? 77 : 1;
}
