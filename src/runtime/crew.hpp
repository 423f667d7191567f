#pragma once

#include <ferry/detail/config.hpp>

#include <atomic>
#include <cstddef>
#include <functional>

namespace ferry::detail {

/// Past this many threads the memory and the bus are full.
inline constexpr unsigned max_threads = 16;

/// How many threads to plan for, the caller included, if the job could use `wanted`.
unsigned threads_for(std::size_t wanted) noexcept;

/// Whether the last caller asked so long ago that helpers woken for it would be asleep again.
[[nodiscard]] bool follows_pause() noexcept;

/// Runs `lead` on the calling thread, and `help` on up to `threads - 1` helpers that happen to be
/// free. The caller never waits for a helper to come, so `lead` must be able to finish alone.
/// Returns when all who joined are done. `help` must not throw.
void with_helpers(unsigned threads, const std::function<void()>& help,
                  const std::function<void()>& lead);

/// Calls `body(i)`, which must not throw, for each i below `total`, on up to `threads` threads.
template <class Body> void parallel_for(std::size_t total, unsigned threads, const Body& body) {
    if (threads <= 1) {
        for (std::size_t i = 0; i < total; ++i) body(i);
        return;
    }
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
        for (std::size_t i = next++; i < total; i = next++) body(i);
    };
    with_helpers(threads, std::cref(work), std::cref(work));
}

} // namespace ferry::detail
