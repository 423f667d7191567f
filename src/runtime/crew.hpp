#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <optional>

namespace ferry::detail {

/// Past this many threads the memory and the bus are full.
inline constexpr unsigned max_threads = 16;

/// How many threads to plan for, the caller included, if the job could use `wanted`.
unsigned threads_for(std::size_t wanted) noexcept;

/// Runs `work` on the calling thread, and beside it on up to `threads - 1` helpers that happen to
/// be free. The caller never waits for a helper to come, so `work` must be able to finish alone.
/// Returns when all who joined are done, and rethrows the first exception.
void with_helpers(unsigned threads, const std::function<void()>& work);

/// Deals the numbers below `total` to whoever asks first.
class dealer {
public:
    explicit dealer(std::size_t total) noexcept : total_(total) {}

    [[nodiscard]] std::optional<std::size_t> next() noexcept {
        const std::size_t n = next_++;
        return n < total_ ? std::optional(n) : std::nullopt;
    }

private:
    std::size_t total_;
    std::atomic<std::size_t> next_ = 0;
};

/// Calls `body(i)` for each i below `total`, on up to `threads` threads.
template <class Body> void parallel_for(std::size_t total, unsigned threads, const Body& body) {
    dealer numbers(total);
    const auto work = [&] {
        while (const auto i = numbers.next()) body(*i);
    };
    with_helpers(threads, std::cref(work));
}

} // namespace ferry::detail
