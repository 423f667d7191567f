#pragma once

#include "backend/backend.hpp"

#include <string>

namespace ferry::detail {

/// The FERRY_* environment variables.
struct settings {
    std::string_view backend; ///< "cpu" or the GPU back end's name.
    cpu_options cpu;
    bool check;
    bool sync;
    bool profile;
};

/// Throws `misuse` on a bad value.
[[gnu::cold]] settings read_settings();

/// Read once, by the first call into ferry that finds no bad value.
inline const settings& current_settings() {
    static const settings once = read_settings();
    return once;
}

/// The canonical name of a back end that this build has. `origin` is for the error.
std::string_view parse_backend(std::string_view origin, std::string_view value);

} // namespace ferry::detail
