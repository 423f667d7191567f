// The openmp back end: OpenMP's device memory routines, run on the cpu back end's thread streams.
// It needs no kernel, so it works wherever those routines do. With no offload device, OpenMP's
// device 0 is the host itself.

#include "backend/cpu/address_book.hpp"
#include "backend/cpu/thread_streams.hpp"
#include "base/os.hpp"
#include "base/thresholds.hpp"

#include <omp.h>

#include <vector>

namespace ferry::inline FERRY_ABI::detail {
namespace {

bool is_host(int device) { return device == omp_get_initial_device(); }
int device_of(space where, int device) {
    return where == space::device ? device : omp_get_initial_device();
}

class openmp_memory final : public memory_ops {
public:
    explicit openmp_memory(thread_streams& streams) : streams_(streams) {}

    /// OpenMP cannot say how much memory a device has, so a real one has no limit here.
    std::size_t capacity(int device) override {
        return is_host(device) ? physical_memory() : 1024 * GiB;
    }
    pointer_info locate(const void* address) override { return book_.find(address); }

    void* allocate(space where, int device, std::size_t bytes) override {
        if (where == space::managed && !is_host(device))
            raise(failure::unsupported, "managed memory");
        // OpenMP promises no alignment.
        void* const raw = omp_target_alloc(bytes + backend_alignment, device_of(where, device));
        if (raw == nullptr) throw std::bad_alloc();
        std::byte* const start = static_cast<std::byte*>(raw) + -bits_of(raw) % backend_alignment;
        book_.add({start, where, device}, bytes);
        const std::scoped_lock held(mutex_);
        raw_.emplace(start, raw);
        return start;
    }

    void free(typed_pointer memory) override {
        streams_.synchronize_device(memory.device);
        book_.remove(memory.address);
        const std::scoped_lock held(mutex_);
        omp_target_free(raw_.extract(memory.address).mapped(),
                        device_of(memory.where, memory.device));
    }

    [[nodiscard]] int device_at(const std::byte* address) const {
        const pointer_info found = book_.find(address);
        return device_of(found.where, found.device);
    }

private:
    thread_streams& streams_;
    address_book book_;
    std::mutex mutex_;
    std::map<const std::byte*, void*> raw_;
};

/// A copy between two of OpenMP's devices. Gives OpenMP's result: 0 for success.
struct transfer {
    std::byte* dst;
    const std::byte* src;
    int dst_device;
    int src_device;
    shape rows;

    int operator()() const {
        if (is_host(dst_device) || is_host(src_device)) return directly();
        if (dst_device != src_device) return through_host();
        // libgomp's copy within a device attaches no context to a new thread, but a download does.
        std::byte first{};
        const int attached =
            omp_target_memcpy(&first, src, 1, 0, 0, omp_get_initial_device(), src_device);
        return attached != 0 ? attached : directly();
    }

    /// libgomp refuses a copy between two devices.
    [[nodiscard]] int through_host() const {
        const int host = omp_get_initial_device();
        std::vector<std::byte> buffer(std::min(rows.bytes(), threshold::openmp_buffer_bytes));
        const tiling boxes(rows, buffer.size());
        int result = 0;
        for (std::size_t i = 0; i < boxes.size() && result == 0; ++i) {
            const tiling::tile box = boxes[i];
            result = transfer{buffer.data(), src + box.src_offset, host, src_device,
                              into_dense(box.rows)}();
            if (result != 0) break;
            result = transfer{dst + box.dst_offset, buffer.data(), dst_device, host,
                              from_dense(box.rows)}();
        }
        return result;
    }

    [[nodiscard]] int directly() const {
        const axis inner = rows.flat() ? axis{} : rows.axes().back();
        const bool as_rectangles = std::min(inner.dst_stride, inner.src_stride) >= rows.width;
        const std::array volume{inner.extent, rows.width};
        const std::array<std::size_t, 2> corner{};
        const std::array dst_dimensions{inner.extent, inner.dst_stride};
        const std::array src_dimensions{inner.extent, inner.src_stride};
        int result = 0;
        for_each_offset(rows.axes().first(rows.rank - (as_rectangles ? 1 : 0)),
                        [&](std::size_t to, std::size_t from) {
                            result |= as_rectangles
                                          ? omp_target_memcpy_rect(
                                                dst + to, src + from, 1, 2, volume.data(),
                                                corner.data(), corner.data(), dst_dimensions.data(),
                                                src_dimensions.data(), dst_device, src_device)
                                          : omp_target_memcpy(dst, src, rows.width, to, from,
                                                              dst_device, src_device);
                        });
        return result;
    }
};

class openmp_copies final : public copy_ops {
public:
    openmp_copies(thread_streams& streams, capture_ops& capture, const openmp_memory& memory)
        : streams_(streams), capture_(capture), memory_(memory) {}

    void copy(copy_kind /*kind*/, typed_pointer dst, typed_pointer src, std::size_t bytes,
              stream_handle s) override {
        const transfer work{dst.address, src.address, device_of(dst.where, dst.device),
                            device_of(src.where, src.device), shape(bytes)};
        if (src.where == space::host) { // it must have been read on return
            streams_.synchronize_stream(s);
        } else if (bytes > threshold::openmp_inline_bytes || capture_.is_capturing(s) ||
                   !streams_.query_stream(s)) {
            return later(s, work);
        }
        if (work() != 0) raise(failure::other, "omp_target_memcpy", "OpenMP refused");
    }

    void copy_strided(std::byte* dst, const std::byte* src, const shape& rows,
                      stream_handle s) override {
        later(s, transfer{dst, src, memory_.device_at(dst), memory_.device_at(src), rows});
    }

    void fill(typed_pointer dst, const shape& rows, std::span<const std::byte> pattern,
              stream_handle s) override {
        std::vector<std::byte> stamp(
            std::min(rows.width, round_up(threshold::openmp_buffer_bytes, pattern.size())));
        fill_rows(stamp.data(), shape(stamp.size()), pattern);
        later(s, [dst, rows, stamp = std::move(stamp)] {
            int result = 0;
            for_each_offset(rows.axes(), [&](std::size_t row, std::size_t) {
                for (std::size_t done = 0; done < rows.width; done += stamp.size()) {
                    result |= omp_target_memcpy(
                        dst.address, stamp.data(), std::min(stamp.size(), rows.width - done),
                        row + done, 0, device_of(dst.where, dst.device), omp_get_initial_device());
                }
            });
            return result;
        });
    }

private:
    /// If the work fails when it runs, the device has faulted.
    template <class Work> void later(stream_handle s, Work work) {
        auto task = [this, work = std::move(work)] {
            if (work() != 0) streams_.fault();
        };
        streams_.submit(s, std::move(task), thread_streams::runner::stream_or_waiter);
    }

    thread_streams& streams_;
    capture_ops& capture_;
    const openmp_memory& memory_;
};

struct openmp_kernels final : loop_kernels {
    using loop_kernels::loop_kernels;

    [[nodiscard]] form takes() const override { return is_host(0) ? form::host_loop : form::none; }
};

} // namespace

constinit const std::string_view gpu_backend_name = "openmp";

backend open_gpu(thread_group& threads) {
    const int devices = std::max(omp_get_num_devices(), 1);
    auto streams = make_thread_streams(
        devices,
        [] { return std::min(omp_get_default_device(), std::max(omp_get_num_devices() - 1, 0)); },
        threads);
    auto memory = std::make_unique<openmp_memory>(*streams);
    auto capture = streams->make_capture();
    auto copies = std::make_unique<openmp_copies>(*streams, *capture, *memory);
    auto kernels = std::make_unique<openmp_kernels>(*streams);
    return {.name = gpu_backend_name,
            .device_count = devices,
            .no_bus = is_host(0),
            .memory = std::move(memory),
            .streams = std::move(streams),
            .copies = std::move(copies),
            .kernels = std::move(kernels),
            .capture = std::move(capture)};
}

} // namespace ferry::inline FERRY_ABI::detail
