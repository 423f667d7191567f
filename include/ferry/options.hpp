#pragma once

#include <ferry/call_site.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// What `configure` can change. A member that is left out keeps its present value.
struct options {
    /// For a limit: go back to the default.
    static constexpr std::size_t automatic = std::size_t{1} << 63;

    /// The most threads in one copy, the caller included: 1 to 16. FERRY_COPY_THREADS.
    std::optional<int> copy_threads = std::nullopt;
    /// The most bytes that each device's caches keep idle, in each space. FERRY_IDLE_LIMIT.
    std::optional<std::size_t> idle_limit = std::nullopt;
    /// The most bytes of each device that spans may hold, cached or live. FERRY_MEMORY_LIMIT.
    std::optional<std::size_t> memory_limit = std::nullopt;
};

/// Overrides the environment variables, at any time and from any thread. A bad value throws
/// `misuse`, and then nothing has changed.
void configure(const options& wanted, call_site site = {});

/// The values in force. Every member is set.
[[nodiscard]] options current_options(call_site site = {});

} // namespace ferry::inline FERRY_ABI
