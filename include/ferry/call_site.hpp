#pragma once

#include <ferry/detail/config.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// As a default argument, the caller's file and line, which errors and reports then name.
/// std::source_location cannot enter a kernel.
struct call_site {
    struct here {};

    FERRY_HOST_DEVICE constexpr call_site(here = {}, const char* in = __builtin_FILE(),
                                          int at = __builtin_LINE()) noexcept
        : file(in), line(at) {}

    /// For a call that can take no default argument.
    FERRY_HOST_DEVICE static constexpr call_site unknown() noexcept { return {{}, nullptr, 0}; }

    const char* file;
    int line;
};

} // namespace ferry::inline FERRY_ABI
