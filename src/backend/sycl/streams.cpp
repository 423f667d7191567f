#include "backend/sycl/queues.hpp"

#include <chrono>

namespace ferry::detail::on_sycl {
namespace {

using clock = std::chrono::steady_clock;

struct sycl_event {
    bool timed;
    sycl::event last;
    /// Taken by a host task, since a borrowed queue may not have profiling on.
    std::shared_ptr<clock::time_point> time;
};

sycl_event& event_at(event_handle e) { return *static_cast<sycl_event*>(e.native); }

template <class Work> sycl::event host_task(sycl::queue& q, Work work) {
    return q.submit([&](sycl::handler& h) { h.host_task(work); });
}

class sycl_streams final : public stream_ops {
public:
    explicit sycl_streams(queues& all) : all_(all) {}

    /// SYCL has no current device.
    status current_device(int& device) noexcept override {
        device = 0;
        return {};
    }

    status synchronize_device(int /*device*/) noexcept override {
        return attempt("queue::wait", [&] { all_.wait_for_all(); });
    }

    status create_stream(int device, int /*priority*/, bool non_blocking,
                         void*& out) noexcept override {
        return attempt("making a queue", [&] { out = all_.create(device, non_blocking); });
    }

    status destroy_stream(stream_handle s) noexcept override {
        return attempt("destroying a queue",
                       [&] { all_.destroy(static_cast<sycl::queue*>(s.native)); });
    }

    status synchronize_stream(stream_handle s) noexcept override {
        return attempt("queue::wait", [&] { all_.wait_for(s); });
    }

    status query_stream(stream_handle s, bool& idle) noexcept override {
        return attempt("queue::ext_oneapi_empty", [&] { idle = all_.idle(s); });
    }

    status enqueue(stream_handle s, callback function, void* argument) noexcept override {
        return attempt("host_task", [&] {
            all_.run(s, [&](sycl::queue& q) { return host_task(q, [=] { function(argument); }); });
        });
    }

    status create_event(int /*device*/, bool timed, void*& out) noexcept override {
        return attempt("making an event", [&] { out = new sycl_event{timed, {}, nullptr}; });
    }

    status destroy_event(event_handle e) noexcept override {
        return attempt("destroying an event", [&] { delete &event_at(e); });
    }

    status record_event(event_handle e, stream_handle s) noexcept override {
        return attempt("recording an event", [&] {
            sycl_event& mine = event_at(e);
            if (mine.timed) mine.time = std::make_shared<clock::time_point>();
            const auto marker = [&](sycl::queue& q) {
                if (mine.timed) return host_task(q, [time = mine.time] { *time = clock::now(); });
                return q.ext_oneapi_get_last_event().value_or(sycl::event());
            };
            mine.last = all_.run(s, marker, true);
        });
    }

    status wait_event(stream_handle s, event_handle e) noexcept override {
        return attempt("depends_on", [&] {
            all_.run(s, [&](sycl::queue& q) { return q.single_task(event_at(e).last, [] {}); });
        });
    }

    status synchronize_event(event_handle e) noexcept override {
        return attempt("event::wait", [&] {
            event_at(e).last.wait_and_throw();
            all_.check_faults();
        });
    }

    status query_event(event_handle e, bool& done) noexcept override {
        return attempt("event::get_info", [&] {
            done = event_at(e).last.get_info<sycl::info::event::command_execution_status>() ==
                   sycl::info::event_command_status::complete;
        });
    }

    status elapsed(event_handle start, event_handle stop, double& ms) noexcept override {
        ms = std::chrono::duration<double, std::milli>(*event_at(stop).time - *event_at(start).time)
                 .count();
        return {};
    }

    status identify(void* native, identity& out) noexcept override {
        return attempt("taking a queue",
                       [&] { out = all_.adopt(static_cast<sycl::queue*>(native)); });
    }

private:
    queues& all_;
};

} // namespace

std::unique_ptr<stream_ops> make_streams(queues& all) {
    return std::make_unique<sycl_streams>(all);
}

} // namespace ferry::detail::on_sycl
