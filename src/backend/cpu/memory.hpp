#pragma once

// Emulated devices' memory: host memory, with a limit and an address book.

#include "backend/address_book.hpp"
#include "backend/cpu/thread_streams.hpp"
#include "backend/guarded.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <vector>

namespace ferry::detail::cpu {

inline status exhausted(const char* call) {
    return {outcome::out_of_memory, call, "out of memory"};
}

class memory final : public memory_ops {
public:
    memory(const cpu_options& options, thread_streams& streams)
        : streams_(streams), limit_(options.memory),
          used_(static_cast<std::size_t>(options.devices)) {}

    status capacity(int /*device*/, std::size_t& bytes) noexcept override {
        bytes = limit_;
        return {};
    }

    status allocate(space where, int device, std::size_t bytes, void*& out) noexcept override {
        // Exactly `bytes`, so that AddressSanitizer sees the true bounds.
        if (posix_memalign(&out, backend_alignment, bytes) != 0) return exhausted("allocate");
        const status added = add({static_cast<std::byte*>(out), where, device}, bytes);
        if (!added.ok()) std::free(out);
        return added;
    }

    status free(typed_pointer start) noexcept override {
        FERRY_TRY(unregister_host(start));
        std::free(start.address);
        return {};
    }

    status locate(const void* address, pointer_info& out) noexcept override {
        out = book_.find(address);
        return {};
    }

    status register_host(typed_pointer start, std::size_t bytes) noexcept override {
        return add({start.address, space::pinned, start.device}, bytes);
    }

    status unregister_host(typed_pointer start) noexcept override {
        FERRY_TRY(streams_.synchronize_device(start.device));
        remove(start);
        return {};
    }

    // There is one physical memory, so the pages are always where they are wanted.
    status prefetch(typed_pointer /*start*/, std::size_t /*bytes*/, space /*to*/,
                    stream_handle /*s*/) noexcept override {
        return {};
    }
    status advise(typed_pointer /*start*/, std::size_t /*bytes*/,
                  advice /*hint*/) noexcept override {
        return {};
    }

    /// Enters a range in the address book, and counts it against its device's limit.
    status add(typed_pointer start, std::size_t bytes) noexcept {
        const std::size_t cost = start.where == space::device ? bytes : 0;
        std::atomic<std::size_t>& used = used_[static_cast<std::size_t>(start.device)];
        const status added = guarded("allocate", [&, fits = (used += cost) <= limit_]() -> status {
            if (!fits) return exhausted("allocate");
            if (book_.add(start, bytes)) return {};
            return {outcome::failed, "register_host", "part of the range is already locked"};
        });
        if (!added.ok()) used -= cost;
        return added;
    }

    /// Gives the range's size.
    std::size_t remove(typed_pointer start) noexcept {
        const std::size_t bytes = book_.remove(start.address);
        if (start.where == space::device) used_[static_cast<std::size_t>(start.device)] -= bytes;
        return bytes;
    }

private:
    thread_streams& streams_;
    std::size_t limit_;
    std::vector<std::atomic<std::size_t>> used_;
    address_book book_;
};

/// It keeps nothing idle.
class pool final : public pool_ops {
public:
    pool(int devices, memory& all, thread_streams& streams)
        : all_(all), streams_(streams), reserved_(static_cast<std::size_t>(devices)) {}

    status allocate_async(stream_handle s, std::size_t bytes, void*& out) noexcept override {
        FERRY_TRY(all_.allocate(space::device, s.device, bytes, out));
        reserved(s.device) += bytes;
        return {};
    }

    status free_async(stream_handle s, void* address) noexcept override {
        const auto free = [this, address, device = s.device] {
            reserved(device) -=
                all_.remove({static_cast<std::byte*>(address), space::device, device});
            std::free(address);
        };
        return streams_.submit(s, free, thread_streams::runner::stream);
    }

    status pool_reserved(int device, std::size_t& bytes) noexcept override {
        bytes = reserved(device);
        return {};
    }
    status pool_trim(int /*device*/) noexcept override { return {}; }

private:
    std::atomic<std::size_t>& reserved(int device) {
        return reserved_[static_cast<std::size_t>(device)];
    }

    memory& all_;
    thread_streams& streams_;
    std::vector<std::atomic<std::size_t>> reserved_;
};

class virtual_memory final : public virtual_memory_ops {
public:
    explicit virtual_memory(memory& all) : all_(all) {}

    status page_size(int /*device*/, std::size_t& bytes) noexcept override {
        bytes = 2 * MiB; // as on NVIDIA's GPUs
        return {};
    }

    status reserve_addresses(int /*device*/, std::size_t bytes, void*& out) noexcept override {
        out = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        return out == MAP_FAILED ? exhausted("mmap") : status{};
    }

    status release_addresses(typed_pointer start, std::size_t bytes) noexcept override {
        munmap(start.address, bytes);
        return {};
    }

    status map(typed_pointer start, std::size_t bytes) noexcept override {
        FERRY_TRY(all_.add(start, bytes));
        if (mprotect(start.address, bytes, PROT_READ | PROT_WRITE) == 0) return {};
        all_.remove(start);
        return exhausted("mprotect");
    }

    status unmap(typed_pointer start, std::size_t bytes) noexcept override {
        all_.remove(start);
        madvise(start.address, bytes, MADV_DONTNEED);
        mprotect(start.address, bytes, PROT_NONE); // a late use faults, as on a GPU
        return {};
    }

private:
    memory& all_;
};

} // namespace ferry::detail::cpu
