// Emulated devices' memory: host memory, with a limit and an address book.

#include "backend/address_book.hpp"
#include "backend/cpu/cpu.hpp"
#include "backend/guarded.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <vector>

namespace ferry::detail {
namespace {

/// As on NVIDIA's GPUs.
constexpr std::size_t emulated_page_bytes = 2 * MiB;

status exhausted(const char* call) { return {outcome::out_of_memory, call, "out of memory"}; }

class cpu_memory final : public memory_ops {
public:
    cpu_memory(const cpu_options& options, thread_streams& streams)
        : streams_(streams), limit_(options.memory),
          devices_(static_cast<std::size_t>(options.devices)) {}

    status capacity(int /*device*/, std::size_t& bytes) noexcept override {
        bytes = limit_;
        return {};
    }

    status allocate(space where, int device, std::size_t bytes, void*& out) noexcept override {
        if (where == space::device && !charge(device, bytes)) return exhausted("allocate");
        // Exactly `bytes`, so that AddressSanitizer sees the true bounds.
        if (posix_memalign(&out, backend_alignment, bytes) != 0) {
            if (where == space::device) account(device).used -= bytes;
            return exhausted("allocate");
        }
        return note({static_cast<std::byte*>(out), where, device}, bytes);
    }

    status free(place memory) noexcept override {
        const status waited = streams_.quiesce(memory.device);
        if (waited.ok()) free_now(memory);
        return waited;
    }

    status locate(const void* address, location& out) noexcept override {
        out = book_.find(address);
        return {};
    }

    status pool_allocate(stream_handle s, std::size_t bytes, void*& out) noexcept override {
        const status made = allocate(space::device, s.device, bytes, out);
        if (made.ok()) account(s.device).pooled += bytes;
        return made;
    }

    status pool_free(stream_handle s, void* address) noexcept override {
        const place memory{static_cast<std::byte*>(address), space::device, s.device};
        return streams_.submit(
            s, [this, memory] { account(memory.device).pooled -= free_now(memory); },
            thread_streams::runner::stream);
    }

    status pool_reserved(int device, std::size_t& bytes) noexcept override {
        bytes = account(device).pooled;
        return {};
    }

    /// This pool keeps nothing idle.
    status pool_trim(int /*device*/) noexcept override { return {}; }

    status page_size(int /*device*/, std::size_t& bytes) noexcept override {
        bytes = emulated_page_bytes;
        return {};
    }

    status reserve_addresses(int /*device*/, std::size_t bytes, void*& out) noexcept override {
        out = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        return out == MAP_FAILED ? exhausted("mmap") : status{};
    }

    status release_addresses(place start, std::size_t bytes) noexcept override {
        munmap(start.address, bytes);
        return {};
    }

    status map(place start, std::size_t bytes) noexcept override {
        if (!charge(start.device, bytes)) return exhausted("map");
        if (mprotect(start.address, bytes, PROT_READ | PROT_WRITE) != 0) {
            account(start.device).used -= bytes;
            return exhausted("mprotect");
        }
        return note(start, bytes);
    }

    status unmap(place start, std::size_t bytes) noexcept override {
        book_.remove(start.address);
        madvise(start.address, bytes, MADV_DONTNEED);
        mprotect(start.address, bytes, PROT_NONE); // a late use faults, as on a GPU
        account(start.device).used -= bytes;
        return {};
    }

    status lock_pages(place start, std::size_t bytes) noexcept override {
        return note({start.address, space::pinned, start.device}, bytes);
    }

    status unlock_pages(place start) noexcept override {
        const status waited = streams_.quiesce(start.device);
        if (waited.ok()) book_.remove(start.address);
        return waited;
    }

    // There is one physical memory, so the pages are always where they are wanted.
    status prefetch(place /*start*/, std::size_t /*bytes*/, space /*to*/,
                    stream_handle /*s*/) noexcept override {
        return {};
    }
    status advise(place /*start*/, std::size_t /*bytes*/, advice /*hint*/) noexcept override {
        return {};
    }

private:
    struct device_account {
        std::atomic<std::size_t> used;
        std::atomic<std::size_t> pooled;
    };

    device_account& account(int device) { return devices_[static_cast<std::size_t>(device)]; }

    bool charge(int device, std::size_t bytes) {
        std::atomic<std::size_t>& used = account(device).used;
        for (std::size_t before = used; bytes <= limit_ - before;) {
            if (used.compare_exchange_weak(before, before + bytes)) return true;
        }
        return false;
    }

    status note(place start, std::size_t bytes) noexcept {
        return guarded("note", [&]() -> status {
            if (book_.add(start, bytes)) return {};
            return {outcome::failed, "lock_pages", "part of the range is already locked"};
        });
    }

    std::size_t free_now(place memory) noexcept {
        const std::size_t bytes = book_.remove(memory.address);
        std::free(memory.address);
        if (memory.where == space::device) account(memory.device).used -= bytes;
        return bytes;
    }

    thread_streams& streams_;
    std::size_t limit_;
    std::vector<device_account> devices_;
    address_book book_;
};

} // namespace

std::unique_ptr<memory_ops> make_cpu_memory(const cpu_options& options, thread_streams& streams) {
    return std::make_unique<cpu_memory>(options, streams);
}

} // namespace ferry::detail
