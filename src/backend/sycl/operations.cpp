#include "backend/sycl/queues.hpp"
#include "base/os.hpp"

#include <gsl/util>

#include <chrono>

namespace ferry::inline FERRY_ABI::detail {
namespace on_sycl {
namespace {

using sycl::usm::alloc;
using clock = std::chrono::steady_clock;

class sycl_memory final : public memory_ops {
public:
    explicit sycl_memory(queues& all) : all_(all) {}

    std::size_t capacity(int device) override {
        return attempt("device::get_info", [&] {
            return all_.device(device).get_info<sycl::info::device::global_mem_size>();
        });
    }

    void* allocate(space where, int device, std::size_t bytes) override {
        const alloc kind = where == space::pinned   ? alloc::host
                           : where == space::device ? alloc::device
                                                    : alloc::shared;
        all_.check_faults();
        void* const address = attempt("sycl::aligned_alloc", [&] {
            return sycl::aligned_alloc(backend_alignment, bytes, all_.device(device),
                                       all_.context(), kind);
        });
        return address != nullptr ? address : throw std::bad_alloc();
    }

    /// sycl::free may or may not wait.
    void free(typed_pointer memory) override {
        all_.wait_for_all();
        attempt("sycl::free", [&] { sycl::free(memory.address, all_.context()); });
    }

    pointer_info locate(const void* address) override {
        return attempt("sycl::get_pointer_type", [&]() -> pointer_info {
            const alloc kind = sycl::get_pointer_type(address, all_.context());
            if (kind != alloc::device && kind != alloc::shared)
                return {kind == alloc::host ? space::pinned : space::host};
            return {kind == alloc::device ? space::device : space::managed,
                    all_.number_of(sycl::get_pointer_device(address, all_.context()))};
        });
    }

    /// SYCL 2020 can prefetch only towards a device.
    void prefetch(typed_pointer start, std::size_t bytes, space to, stream_handle s) override {
        if (to != space::device) raise(failure::unsupported, "prefetching to the host");
        all_.run("queue::prefetch", s,
                 [&](sycl::queue& q) { return q.prefetch(start.address, bytes); });
    }

private:
    queues& all_;
};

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

    int current_device() override { return 0; } // SYCL has none
    void synchronize_device(int /*device*/) override { all_.wait_for_all(); }
    void synchronize_stream(stream_handle s) override { all_.wait_for(s); }
    void destroy_stream(stream_handle s) override { all_.destroy(queue_at(s)); }
    void* create_event(int /*device*/, bool timed) override {
        return new sycl_event{timed, {}, {}};
    }

    void* create_stream(int device, int /*priority*/, bool non_blocking) override {
        return attempt("making a queue", [&] { return all_.create(device, non_blocking); });
    }
    stream_info identify(void* native) override {
        return attempt("taking a queue", [&] { return all_.adopt(queue_at({native})); });
    }
    bool query_stream(stream_handle s) override {
        return attempt("queue::ext_oneapi_empty", [&] { return all_.idle(s); });
    }
    void enqueue(stream_handle s, callback function, void* argument) override {
        all_.run("host_task", s,
                 [&](sycl::queue& q) { return host_task(q, [=] { function(argument); }); });
    }
    void destroy_event(event_handle e) override {
        attempt("destroying an event", [&] { delete &event_at(e); });
    }

    void record_event(event_handle e, stream_handle s) override {
        sycl_event& mine = event_at(e);
        if (mine.timed) mine.time = std::make_shared<clock::time_point>();
        mine.last = all_.run("recording an event", s, [&](sycl::queue& q) {
            if (mine.timed) return host_task(q, [time = mine.time] { *time = clock::now(); });
            return q.ext_oneapi_get_last_event().value_or(sycl::event());
        });
    }

    void wait_event(stream_handle s, event_handle e) override {
        all_.run("depends_on", s,
                 [&](sycl::queue& q) { return q.single_task(event_at(e).last, [] {}); });
    }

    void synchronize_event(event_handle e) override {
        attempt("event::wait", [&] { event_at(e).last.wait_and_throw(); });
        all_.check_faults();
    }

    bool query_event(event_handle e) override {
        using namespace sycl::info;
        return attempt("event::get_info", [&] {
            return event_at(e).last.get_info<sycl::info::event::command_execution_status>() ==
                   event_command_status::complete;
        });
    }

    double elapsed_ms(event_handle start, event_handle stop) override {
        return std::chrono::duration<double, std::milli>(*event_at(stop).time -
                                                         *event_at(start).time)
            .count();
    }

private:
    queues& all_;
};

/// Calls `visit(offsets)` for each word of the walk.
template <class Visit> sycl::event for_each_word(sycl::queue& q, const walk& path, Visit visit) {
    // A kernel's range must fit in an int, so each work item loops past this.
    const std::size_t items = std::min(path.count, std::size_t{1} << 30);
    return q.parallel_for(sycl::range<1>(items), [=](sycl::id<1> id) {
        for (std::size_t n = id; n < path.count; n += items) visit(path.at(n));
    });
}

class sycl_copies final : public copy_ops {
public:
    explicit sycl_copies(queues& all) : all_(all) {}

    void copy(copy_kind /*kind*/, typed_pointer dst, typed_pointer src, std::size_t bytes,
              stream_handle s) override {
        all_.run("queue::memcpy", s,
                 [&](sycl::queue& q) { return q.memcpy(dst.address, src.address, bytes); });
        if (src.where == space::host) all_.wait_for(s); // SYCL reads it when the copy runs
    }

    void copy_strided(std::byte* dst, const std::byte* src, const shape& rows,
                      stream_handle s) override {
        const auto submit = [&]<class Word>(sycl::queue& q, Word) {
            if (rows.flat()) return q.memcpy(dst, src, rows.width);
            return for_each_word(q, walk::over(rows, sizeof(Word)), [=](walk::offsets at) {
                *reinterpret_cast<Word*>(dst + at.dst) =
                    *reinterpret_cast<const Word*>(src + at.src);
            });
        };
        in_words("a strided copy", s, word_for(bits_of(dst) | bits_of(src), rows), submit);
    }

    void fill(typed_pointer dst, const shape& rows, std::span<const std::byte> pattern,
              stream_handle s) override {
        const std::size_t period = pattern.size();
        std::byte* const start = dst.address;
        const auto submit = [&]<class Word>(sycl::queue& q, Word) {
            std::array<Word, max_pattern_bytes / sizeof(Word)> words{};
            std::memcpy(words.data(), pattern.data(), period);
            if (rows.flat() && period == sizeof(Word))
                return q.fill(start, words[0], rows.width / period);
            return for_each_word(q, walk::over_targets(rows, sizeof(Word)), [=](walk::offsets at) {
                *reinterpret_cast<Word*>(start + at.dst) = words[at.src % period / sizeof(Word)];
            });
        };
        in_words("a fill", s, word_for(bits_of(start) | period, rows), submit);
    }

private:
    /// Gives `submit` the queue, and a value of the widest type that has at most `bytes`.
    template <class Submit>
    void in_words(const char* call, stream_handle s, std::size_t bytes, const Submit& submit) {
        all_.run(call, s, [&](sycl::queue& q) {
            if (bytes >= 8) return submit(q, std::uint64_t{});
            if (bytes == 4) return submit(q, std::uint32_t{});
            return bytes == 2 ? submit(q, std::uint16_t{}) : submit(q, std::uint8_t{});
        });
    }

    queues& all_;
};

class sycl_kernels final : public kernel_ops {
public:
    explicit sycl_kernels(queues& all) : all_(all) {}

    [[nodiscard]] form takes() const override { return form::submission; }
    void submit(const std::function<void(void*)>& queue_kernel, stream_handle s) override {
        // The runtime may be compiling the kernel at exit, and its compiler's exit handlers run
        // before ferry's. The main thread's own variables are destroyed before them all.
        if (is_main_thread()) {
            thread_local const auto at_exit =
                gsl::finally([&all = all_] { succeeds([&] { all.wait_for_all(); }); });
        }
        all_.run("queue::parallel_for", s, [&](sycl::queue& q) {
            queue_kernel(&q);
            return q.ext_oneapi_get_last_event().value_or(sycl::event());
        });
    }

private:
    queues& all_;
};

} // namespace
} // namespace on_sycl

constinit const std::string_view gpu_backend_name = "sycl";

backend open_gpu(thread_group& /*threads*/) try {
    using namespace on_sycl;
    // Never destroyed, since the runtime may be gone by then.
    static queues& all = *new queues(sycl::device(sycl::aspect_selector(
        sycl::aspect::usm_device_allocations, sycl::aspect::usm_host_allocations)));
    (void)std::atexit([] {
        succeeds([] { all.wait_for_all(); });
        exiting = true;
    });
    return {.name = gpu_backend_name,
            .device_count = static_cast<int>(all.devices().size()),
            .native_streams = true,
            .no_bus = all.device(0).is_cpu(),
            .memory = std::make_unique<sycl_memory>(all),
            .streams = std::make_unique<sycl_streams>(all),
            .copies = std::make_unique<sycl_copies>(all),
            .kernels = std::make_unique<sycl_kernels>(all)};
} catch (const sycl::exception& e) {
    raise(failure::no_device, "choosing a SYCL device", e.what());
}

} // namespace ferry::inline FERRY_ABI::detail
