#pragma once

#include "backend/backend.hpp"
#include "base/call.hpp"

#include <sycl/sycl.hpp>

#include <list>
#include <mutex>
#include <optional>

namespace ferry::inline FERRY_ABI::detail::on_sycl {

/// Set at exit, before the runtime goes. Global spans are destroyed after that.
extern constinit std::atomic<bool> exiting;

/// Runs SYCL calls, and raises what they throw under the name of `call`.
template <class Action> auto attempt(const char* call, const Action& action) try {
    if (exiting) raise(failure::other, call, "the process is exiting");
    return action();
} catch (const sycl::exception& e) {
    raise(failure::other, call, e.what());
}

inline sycl::queue* queue_at(stream_handle s) { return static_cast<sycl::queue*>(s.native); }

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
    stream_info adopt(sycl::queue* handle);

    /// Calls `submit(queue)`, which queues work and gives its event.
    template <class Submit>
    sycl::event run(const char* call, stream_handle s, const Submit& submit) {
        if (s.native == nullptr) wait_for(s);
        return attempt(call, [&] {
            std::unique_lock held(
                mutex_); // the runtime loses events when threads submit to one queue
            sycl::event done =
                submit(s.native != nullptr ? *queue_at(s)
                                           : defaults_.at(static_cast<std::size_t>(s.device)));
            held.unlock();
            if (s.native == nullptr) done.wait_and_throw();
            return done;
        });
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

    sycl::context context_;
    std::vector<sycl::device> devices_;
    std::vector<sycl::queue> defaults_;
    std::atomic<bool> faulted_ = false;

    std::mutex mutex_;
    std::list<known_queue> known_;
};

} // namespace ferry::inline FERRY_ABI::detail::on_sycl
