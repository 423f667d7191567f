#include "backend/sycl/queues.hpp"

namespace ferry::detail::on_sycl {
namespace {

using sycl::usm::alloc;

class sycl_memory final : public memory_ops {
public:
    explicit sycl_memory(queues& all) : all_(all) {}

    status capacity(int device, std::size_t& bytes) noexcept override {
        return attempt("device::get_info", [&] {
            bytes = all_.device(device).get_info<sycl::info::device::global_mem_size>();
        });
    }

    status allocate(space where, int device, std::size_t bytes, void*& out) noexcept override {
        return attempt("sycl::aligned_alloc", [&] {
            const alloc kind = where == space::pinned   ? alloc::host
                               : where == space::device ? alloc::device
                                                        : alloc::shared;
            all_.check_faults();
            out = sycl::aligned_alloc(backend_alignment, bytes, all_.device(device), all_.context(),
                                      kind);
            if (out == nullptr) throw std::bad_alloc();
        });
    }

    /// sycl::free may or may not wait.
    status free(typed_pointer memory) noexcept override {
        return attempt("sycl::free", [&] {
            all_.wait_for_all();
            sycl::free(memory.address, all_.context());
        });
    }

    status locate(const void* address, pointer_info& out) noexcept override {
        return attempt("sycl::get_pointer_type", [&] {
            out = {};
            const alloc kind = sycl::get_pointer_type(address, all_.context());
            if (kind == alloc::host) out.where = space::pinned;
            if (kind != alloc::device && kind != alloc::shared) return;
            out.where = kind == alloc::device ? space::device : space::managed;
            out.device = all_.number_of(sycl::get_pointer_device(address, all_.context()));
        });
    }

    /// SYCL 2020 can prefetch only towards a device.
    status prefetch(typed_pointer start, std::size_t bytes, space to,
                    stream_handle s) noexcept override {
        if (to != space::device) return unsupported("prefetching to the host");
        return attempt("queue::prefetch", [&] {
            all_.run(s, [&](sycl::queue& q) { return q.prefetch(start.address, bytes); });
        });
    }

private:
    queues& all_;
};

} // namespace

std::unique_ptr<memory_ops> make_memory(queues& all) { return std::make_unique<sycl_memory>(all); }

} // namespace ferry::detail::on_sycl
