#pragma once

#include "base/bytes.hpp"
#include "runtime/context.hpp"

#include <chrono>
#include <functional>

namespace ferry::inline FERRY_ABI::detail {

/// A copy's work on the host, in numbered parts that its caller and the pool's helpers take in
/// turn.
///
/// A helper holds nothing between two parts, so the caller never waits for one to come or to go. It
/// must be able to finish alone.
class shared_work {
public:
    /// `at_work` counts the parts in progress, this one included.
    using part_function = std::function<void(std::size_t part, std::size_t at_work)>;

    /// The parts below `open` may begin at once. None begins after one has thrown.
    shared_work(unsigned threads, std::size_t parts, std::size_t open, part_function do_part);
    shared_work(shared_work&&) = delete;
    /// Lets no more parts begin, and waits for those that have.
    ~shared_work();
    /// The same, and then it rethrows what a part threw.
    void finish();
    [[nodiscard]] bool has_failed() const noexcept;

    void open_below(std::size_t part) noexcept;
    /// False if no part is open.
    bool do_one() noexcept;
    [[nodiscard]] std::size_t parts_in_progress() const noexcept;
    /// Whether the caller has had to do less than most of the parts.
    [[nodiscard]] bool was_helped() const noexcept;
    /// Helpers leave when they run out of open parts. This calls some back, if parts are waiting.
    void ask_for_help();

private:
    friend class copy_pool;
    struct state;

    void stop() noexcept;

    const part_function do_part_;
    const unsigned max_helpers_;
    const std::shared_ptr<state> state_;
    std::size_t own_parts_ = 0;
    bool stopped_ = false;
};

/// The threads that help with copies on the host. They start on first need.
class copy_pool {
public:
    /// Whether the last copy that could use helpers was so long ago that they are asleep.
    [[nodiscard]] bool follows_pause() const noexcept;
    void note_copy() noexcept { last_copy_ = clock::now(); }

    /// Whether the helpers have lately missed a copy of about that size, as on a busy host.
    [[nodiscard]] bool would_miss(std::size_t bytes) const noexcept;
    void note_unhelped(std::size_t bytes) noexcept;

    /// Lets the helpers end.
    void shutdown() noexcept;

private:
    friend class shared_work;
    using clock = std::chrono::steady_clock;
    using work_ptr = std::shared_ptr<shared_work::state>;

    void invite(const work_ptr& work, unsigned helpers);
    void withdraw(const work_ptr& work) noexcept;
    void wake_some() noexcept;
    work_ptr accept();
    void help(shared_work::state& work);
    void serve();

    std::mutex mutex_;
    std::vector<work_ptr> inviting_;
    std::atomic<unsigned> invitations_ = 0;
    unsigned helpers_ = 0;
    std::atomic<bool> stopping_ = false;
    std::atomic<clock::time_point> last_copy_{clock::time_point()};
    std::atomic<clock::time_point> last_miss_{clock::time_point()};
    std::atomic<std::size_t> missed_bytes_ = 0;
};

/// How many threads to plan for, the caller included, if the copy could use `wanted`.
unsigned threads_for(std::size_t wanted);

/// Calls `body(i)` for each i below `total`, on up to `threads` threads.
template <class Body> void parallel_for(std::size_t total, unsigned threads, const Body& body) {
    if (threads <= 1) {
        for (std::size_t i = 0; i < total; ++i) body(i);
        return;
    }
    shared_work work(threads, total, total,
                     [&](std::size_t i, std::size_t /*at_work*/) { body(i); });
    while (work.do_one()) {
    }
    work.finish();
}

} // namespace ferry::inline FERRY_ABI::detail
