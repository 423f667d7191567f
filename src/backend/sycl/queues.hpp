#pragma once

#include "backend/backend.hpp"

#include <sycl/sycl.hpp>

#include <list>
#include <mutex>
#include <optional>

namespace ferry::detail::on_sycl {

/// The devices of one platform, in its default context, and the in-order queues on them.
///
/// SYCL has no default stream. Here it is a queue that the host orders: work on it waits for the
/// device's blocking queues first, and is done before the call returns.
class queues {
public:
    explicit queues(const sycl::device& best);

    [[nodiscard]] const sycl::context& context() const noexcept { return context_; }
    [[nodiscard]] const std::vector<sycl::device>& devices() const noexcept { return devices_; }
    [[nodiscard]] const sycl::device& device(int number) const {
        return devices_[static_cast<std::size_t>(number)];
    }
    [[nodiscard]] int number_of(const sycl::device& device) const;

    sycl::queue* create(int device, bool non_blocking);
    void destroy(const sycl::queue* handle);
    /// Remembers a user's queue, so that `wait_for_all` covers it.
    stream_ops::identity adopt(sycl::queue* handle);

    /// Calls `submit(queue)`, which queues work and gives its event. A marker is no work.
    template <class Submit>
    sycl::event run(stream_handle s, const Submit& submit, bool is_marker = false) {
        if (s.native == nullptr) wait_for(s);
        sycl::queue& q = s.native != nullptr ? *static_cast<sycl::queue*>(s.native)
                                             : defaults_[static_cast<std::size_t>(s.device)];
        std::unique_lock held(mutex_); // the runtime loses events when threads submit to one queue
        sycl::event done = submit(q);
        if (s.native != nullptr && !is_marker) latest_.emplace(q, done);
        held.unlock();
        if (s.native == nullptr) done.wait_and_throw();
        return done;
    }

    void wait_for(stream_handle s);
    [[nodiscard]] bool idle(stream_handle s);
    void wait_for_all();

    /// Throws if queued work has failed.
    void check_faults() const;

private:
    struct known_queue {
        sycl::queue queue;
        const sycl::queue* handle; ///< The user's, or `&queue`; null once destroyed.
        int device;
        bool blocking;
    };

    sycl::queue make_queue(int number);
    /// The queues that a default stream, or with none any device, has to wait for.
    std::vector<sycl::queue> before(std::optional<int> default_of);
    /// The work that ferry queued last, if that was on `q`. It is given once.
    std::optional<sycl::event> latest_on(const sycl::queue& q);

    sycl::context context_;
    std::vector<sycl::device> devices_;
    std::vector<sycl::queue> defaults_;
    std::atomic<bool> faulted_ = false;

    std::mutex mutex_;
    std::list<known_queue> known_;
    std::optional<std::pair<sycl::queue, sycl::event>> latest_;
};

struct device_faulted {};

/// Set at exit, before the runtime goes. Global spans are destroyed after that.
inline constinit std::atomic<bool> exiting = false;

/// Turns the exception being handled into a status.
status current_failure(const char* call) noexcept;

/// Runs SYCL calls, which report by throwing.
template <class Action> status attempt(const char* call, const Action& action) noexcept {
    if (exiting) return {outcome::failed, call, "the process is exiting"};
    try {
        action();
        return {};
    } catch (...) {
        return current_failure(call);
    }
}

std::unique_ptr<stream_ops> make_streams(queues& all);
std::unique_ptr<memory_ops> make_memory(queues& all);
std::unique_ptr<copy_ops> make_copies(queues& all);

} // namespace ferry::detail::on_sycl
