#include "backend/sycl/queues.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace ferry::detail {
namespace on_sycl {

status current_failure(const char* call) noexcept {
    static thread_local std::array<char, 256> reason; // lives until the status has been read
    try {
        throw;
    } catch (const device_faulted&) {
        return {outcome::device_fault, call, "work on a queue failed"};
    } catch (const std::bad_alloc&) {
        return {outcome::out_of_memory, call, "out of memory"};
    } catch (const std::exception& e) {
        (void)std::snprintf(reason.data(), reason.size(), "%s", e.what());
        return {outcome::failed, call, reason.data()};
    }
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
        throw std::invalid_argument("it is on a device that ferry does not use");
    return static_cast<int>(found - devices_.begin());
}

/// Finished queues are used again, since the runtime keeps memory for each that it ever made.
sycl::queue* queues::create(int device, bool non_blocking) {
    const std::scoped_lock held(mutex_);
    auto found = std::ranges::find_if(known_, [&](const known_queue& k) {
        return k.handle == nullptr && k.device == device && k.queue.ext_oneapi_empty();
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

stream_ops::identity queues::adopt(sycl::queue* handle) {
    if (!handle->is_in_order()) throw std::invalid_argument("a stream must be an in-order queue");
    if (handle->get_context() != context_)
        throw std::invalid_argument("the queue must be in its platform's default context");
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
        if (counts && !k.queue.ext_oneapi_empty()) result.push_back(k.queue);
    }
    return result;
}

std::optional<sycl::event> queues::latest_on(const sycl::queue& q) {
    const std::scoped_lock held(mutex_);
    if (!latest_ || latest_->first != q) return std::nullopt;
    sycl::event work = std::move(latest_->second);
    latest_.reset();
    return work;
}

void queues::wait_for(stream_handle s) {
    if (s.native != nullptr) {
        // A queue's wait is one more command, of 1 us, and the latest work is often its last.
        sycl::queue& q = *static_cast<sycl::queue*>(s.native);
        if (std::optional<sycl::event> work = latest_on(q)) work->wait();
        q.ext_oneapi_empty() ? q.throw_asynchronous() : q.wait_and_throw();
    } else {
        for (sycl::queue& q : before(s.device)) q.wait_and_throw();
    }
    check_faults();
}

bool queues::idle(stream_handle s) {
    check_faults();
    return s.native != nullptr ? static_cast<sycl::queue*>(s.native)->ext_oneapi_empty()
                               : before(s.device).empty();
}

void queues::wait_for_all() {
    for (sycl::queue& q : before(std::nullopt)) q.wait();
}

void queues::check_faults() const {
    if (faulted_) throw device_faulted{};
}

} // namespace on_sycl

constinit const std::string_view gpu_backend_name = "sycl";

status open_gpu(backend& out, thread_group& /*threads*/) {
    using namespace on_sycl;
    const status opened = attempt("choosing a SYCL device", [&] {
        static queues& all = *new queues(sycl::device(sycl::aspect_selector(
            sycl::aspect::usm_device_allocations, sycl::aspect::usm_host_allocations)));
        (void)std::atexit([] {
            (void)attempt("queue::wait", [] { all.wait_for_all(); });
            exiting = true;
        });
        out = {.name = gpu_backend_name,
               .device_count = static_cast<int>(all.devices().size()),
               .native_streams = true,
               .no_bus = all.device(0).is_cpu(),
               .memory = make_memory(all),
               .streams = make_streams(all),
               .copies = make_copies(all)};
    });
    return opened.ok() ? opened : status{outcome::no_device, opened.call, opened.reason};
}

} // namespace ferry::detail
