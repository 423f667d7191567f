#pragma once

#include "base/thresholds.hpp"

#include <ferry/system.hpp>

#include <atomic>

namespace ferry::inline FERRY_ABI::detail {

/// The FERRY_* environment variables, and what `configure` has made of them.
class settings {
public:
    /// Both throw `misuse` on a bad value.
    void read_environment();
    void apply(const options& wanted);

    std::string_view backend; ///< "cpu" or the GPU back end's name.
    int cpu_devices = 1;
    std::size_t cpu_memory = 0;
    bool check = false;
    bool sync = false;
    bool profile = false;
    std::string trace; ///< A path, or empty.

    std::atomic<int> copy_threads = 1;
    std::atomic<bool> copy_kernels = true;
    std::atomic<std::size_t> idle_limit = options::automatic;
    std::atomic<std::size_t> memory_limit = options::automatic;

    /// For the arenas of that space, whose default is `otherwise` while there is no `memory_limit`.
    [[nodiscard]] std::size_t idle_limit_or(std::size_t otherwise, space where) const noexcept {
        const std::size_t set = idle_limit.load(std::memory_order_relaxed);
        if (set != options::automatic) return set;
        const std::size_t share = memory_limit.load() / threshold::memory_limit_share;
        return where == space::device ? std::min(otherwise, share) : otherwise;
    }
};

/// The canonical name of a back end that this build has. `origin` is for the error.
std::string_view parse_backend(std::string_view origin, std::string_view value);

} // namespace ferry::inline FERRY_ABI::detail
