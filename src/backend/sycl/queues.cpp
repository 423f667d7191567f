#include "backend/sycl/queues.hpp"

namespace ferry::inline FERRY_ABI::detail::on_sycl {

constinit std::atomic<bool> exiting = false;

/// Intel's runtime now and then fails this query on a queue that other threads are using. Busy is
/// always a safe answer, and a real fault shows in the wait that follows.
static bool is_empty(const sycl::queue& queue) {
    bool empty = false;
    return succeeds([&] { empty = queue.ext_oneapi_empty(); }) && empty;
}

queues::queues(const sycl::device& best) : context_(sycl::queue(best).get_context()) {
    devices_.push_back(best);
    for (const sycl::device& other : context_.get_devices()) {
        if (other != best && other.is_gpu() == best.is_gpu()) devices_.push_back(other);
    }
    while (defaults_.size() < devices_.size())
        defaults_.push_back(make_queue(static_cast<int>(defaults_.size())));
}

sycl::queue queues::make_queue(int number) {
    return {context_, device(number), [this](const sycl::exception_list&) { faulted_ = true; },
            sycl::property::queue::in_order()};
}

int queues::number_of(const sycl::device& device) const {
    const auto found = std::ranges::find(devices_, device);
    if (found == devices_.end())
        raise(failure::other, "finding a device", "it is on a device that ferry does not use");
    return static_cast<int>(found - devices_.begin());
}

/// Finished queues are used again, since the runtime keeps memory for each that it ever made.
sycl::queue* queues::create(int device, bool non_blocking) {
    const std::scoped_lock held(mutex_);
    auto found = std::ranges::find_if(known_, [&](const known_queue& k) {
        return k.handle == nullptr && k.device == device && is_empty(k.queue);
    });
    if (found == known_.end())
        found = known_.insert(found, {make_queue(device), nullptr, device, false});
    found->handle = &found->queue;
    found->blocking = !non_blocking;
    return &found->queue;
}

void queues::destroy(const sycl::queue* handle) {
    const std::scoped_lock held(mutex_);
    std::ranges::find(known_, handle, &known_queue::handle)->handle = nullptr;
}

stream_info queues::adopt(sycl::queue* handle) {
    if (!handle->is_in_order())
        raise(failure::other, "taking a queue", "a stream must be an in-order queue");
    if (handle->get_context() != context_)
        raise(failure::other, "taking a queue",
              "the queue must be in its platform's default context");
    const int number = number_of(handle->get_device());
    const std::scoped_lock held(mutex_);
    auto found = std::ranges::find(known_, *handle, &known_queue::queue);
    if (found == known_.end()) found = known_.insert(found, {*handle, handle, number, false});
    if (found->handle != &found->queue) found->handle = handle;
    return {.handle = {handle, number}, .non_blocking = !found->blocking};
}

std::vector<sycl::queue> queues::before(std::optional<int> default_of) {
    std::vector<sycl::queue> result;
    const std::scoped_lock held(mutex_);
    for (const known_queue& k : known_) {
        const bool counts = !default_of || (k.blocking && k.device == *default_of);
        if (counts && !is_empty(k.queue)) result.push_back(k.queue);
    }
    return result;
}

void queues::wait_for(stream_handle s) {
    attempt("queue::wait", [&] {
        if (s.native != nullptr) return queue_at(s)->wait_and_throw();
        for (sycl::queue& q : before(s.device)) q.wait_and_throw();
    });
    check_faults();
}

bool queues::idle(stream_handle s) {
    check_faults();
    return s.native != nullptr ? is_empty(*queue_at(s)) : before(s.device).empty();
}

void queues::wait_for_all() {
    attempt("queue::wait", [&] {
        for (sycl::queue& q : before(std::nullopt)) q.wait();
    });
}

void queues::check_faults() const {
    if (faulted_) raise(failure::device_fault, "queue::wait", "work on a queue failed");
}

} // namespace ferry::inline FERRY_ABI::detail::on_sycl
