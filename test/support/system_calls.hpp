#pragma once

// Stands between ferry and the system's file calls, through the linker's --wrap.

#include <cstddef>
#include <functional>
#include <string_view>

/// For as long as it exists, `before(name)` runs before each call, on the caller's thread. It gives
/// an errno to fail with, or 0. A direct read or open is "direct pread" or "direct openat", and
/// making a file with no name is "unnamed openat".
class intercepted_calls {
public:
    explicit intercepted_calls(std::function<int(std::string_view name)> before,
                               std::size_t max_transfer = ~std::size_t{0});
    intercepted_calls(intercepted_calls&&) = delete;
    ~intercepted_calls();
};
