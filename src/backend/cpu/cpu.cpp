// The cpu back end: devices emulated on the host, with a limit on their memory.

#include "backend/cpu/address_book.hpp"
#include "backend/cpu/thread_streams.hpp"
#include "base/os.hpp"
#include "base/text.hpp"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// A count of bytes for each device.
struct device_bytes : std::vector<std::atomic<std::size_t>> {
    explicit device_bytes(int devices) : vector(static_cast<std::size_t>(devices)) {}
    auto& of(int device) { return at(static_cast<std::size_t>(device)); }
};

class cpu_memory final : public memory_ops {
public:
    cpu_memory(int devices, std::size_t limit, thread_streams& streams)
        : streams_(streams), limit_(limit), used_(devices) {}

    std::size_t capacity(int /*device*/) override { return limit_; }
    pointer_info locate(const void* address) override { return book_.find(address); }

    void* allocate(space where, int device, std::size_t bytes) override {
        void* address = nullptr; // of exactly `bytes`, so that ASan sees the true bounds
        if (posix_memalign(&address, backend_alignment, bytes) != 0) throw std::bad_alloc();
        std::unique_ptr<void, void (*)(void*)> held(address, std::free);
        add({static_cast<std::byte*>(address), where, device}, bytes);
        return held.release();
    }

    void free(typed_pointer start) override {
        unregister_host(start);
        std::free(start.address);
    }

    void register_host(typed_pointer start, std::size_t bytes) override {
        if (!host_can_write(range_at(start.address, bytes)))
            raise(failure::other, "register_host", "the range is read-only"); // as CUDA does
        add(start, bytes);
    }

    void unregister_host(typed_pointer start) override {
        streams_.synchronize_device(start.device);
        remove(start);
    }

    // There is one physical memory, so the pages are always where they are wanted.
    void prefetch(typed_pointer, std::size_t, space, stream_handle) override {}
    void advise(typed_pointer, std::size_t, advice) override {}

    /// Enters a range in the address book, and counts it against its device's limit.
    void add(typed_pointer start, std::size_t bytes) {
        if (!book_.add(start, bytes))
            raise(failure::other, "register_host", "part of the range is already locked");
        if (start.where != space::device ||
            used_.of(start.device).fetch_add(bytes) + bytes <= limit_)
            return;
        remove(start);
        throw std::bad_alloc();
    }

    /// Gives the range's size.
    std::size_t remove(typed_pointer start) {
        const std::size_t bytes = book_.remove(start.address);
        if (start.where == space::device) used_.of(start.device) -= bytes;
        return bytes;
    }

private:
    thread_streams& streams_;
    std::size_t limit_;
    device_bytes used_;
    address_book book_;
};

/// It keeps nothing idle.
class cpu_pool final : public pool_ops {
public:
    cpu_pool(int devices, cpu_memory& all, thread_streams& streams)
        : all_(all), streams_(streams), reserved_(devices) {}

    void* allocate_async(stream_handle s, std::size_t bytes, unsigned /*pool*/) override {
        void* const address = all_.allocate(space::device, s.device, bytes);
        reserved_.of(s.device) += bytes;
        return address;
    }

    void free_async(stream_handle s, void* address) override {
        const auto free = [this, address, device = s.device] {
            reserved_.of(device) -=
                all_.remove({static_cast<std::byte*>(address), space::device, device});
            std::free(address);
        };
        // A real pool has it for that stream's next request at once.
        streams_.query_stream(s) ? free() : streams_.submit(s, free);
    }

    std::size_t pool_reserved(int device) override { return reserved_.of(device); }

private:
    cpu_memory& all_;
    thread_streams& streams_;
    device_bytes reserved_;
};

class cpu_virtual_memory final : public virtual_memory_ops {
public:
    explicit cpu_virtual_memory(cpu_memory& all) : all_(all) {}

    std::size_t page_size(int /*device*/) override { return 2 * MiB; } // as on NVIDIA's GPUs

    void* reserve_addresses(int /*device*/, std::size_t bytes) override {
        void* const start = reserve_pages(bytes);
        return start != nullptr ? start : throw std::bad_alloc();
    }
    void release_addresses(typed_pointer start, std::size_t bytes) override {
        unmap_pages(start.address, bytes);
    }

    void map(typed_pointer start, std::size_t bytes) override {
        if (!commit_pages(start.address, bytes)) throw std::bad_alloc();
        all_.add(start, bytes);
    }

    void unmap(typed_pointer start, std::size_t bytes) override {
        all_.remove(start);
        decommit_pages(start.address, bytes); // a late use faults, as on a GPU
    }

private:
    cpu_memory& all_;
};

/// The pages of a descriptor begin with one that holds the device's number.
class cpu_sharing final : public sharing_ops {
public:
    cpu_sharing(int devices, cpu_memory& all) : devices_(devices), all_(all) {}

    std::size_t page_size() override { return page_bytes(); }

    descriptor create(int device, std::size_t bytes) override try {
        descriptor made = create_shared_pages(page_bytes() + bytes);
        write_at(made, 0, std::as_bytes(std::span(&device, 1)));
        return made;
    } catch (const std::system_error& refused) {
        raise(failure::other, "making shared memory", refused.code().message());
    }

    typed_pointer map(const descriptor& memory, std::size_t bytes) override {
        int device = -1;
        if (is_shared_pages(memory))
            read_at(memory, 0, std::as_writable_bytes(std::span(&device, 1)), sizeof device);
        if (device < 0 || device >= devices_) raise(failure::not_shared, "the descriptor");
        if (status_of(memory).size != page_bytes() + bytes)
            raise(failure::not_shared, text("a size of about ", in_bytes{bytes}));
        const auto unmap = [&](std::byte* start) { unmap_pages(start, page_bytes() + bytes); };
        std::unique_ptr<std::byte, decltype(unmap)> mapped(
            map_shared_pages(memory, page_bytes() + bytes), unmap);
        if (!mapped) throw std::bad_alloc();
        all_.add({mapped.get() + page_bytes(), space::device, device}, bytes);
        return {mapped.release() + page_bytes(), space::device, device};
    }

    void unmap(typed_pointer start, std::size_t bytes) override {
        all_.remove(start);
        unmap_pages(start.address - page_bytes(), page_bytes() + bytes);
    }

private:
    int devices_;
    cpu_memory& all_;
};

class cpu_copies final : public copy_ops {
public:
    explicit cpu_copies(thread_streams& streams) : streams_(streams) {}

    /// Like CUDA's driver, it buffers a pageable source of up to 1 MiB, and waits for a larger one.
    void copy(copy_kind /*kind*/, typed_pointer dst, typed_pointer src, std::size_t bytes,
              stream_handle s) override {
        if (src.where == space::host && bytes <= MiB) {
            return streams_.submit(s,
                                   [dst, buffer = std::vector(src.address, src.address + bytes)] {
                                       std::memcpy(dst.address, buffer.data(), buffer.size());
                                   });
        }
        copy_strided(dst.address, src.address, shape(bytes), s);
        if (src.where == space::host) streams_.synchronize_stream(s);
    }

    void copy_strided(std::byte* dst, const std::byte* src, const shape& rows,
                      stream_handle s) override {
        streams_.submit(s, [=] { copy_rows(dst, src, rows); });
    }

    void fill(typed_pointer dst, const shape& rows, std::span<const std::byte> pattern,
              stream_handle s) override {
        streams_.submit(s, [dst, rows, kept = std::vector(pattern.begin(), pattern.end())] {
            fill_rows(dst.address, rows, kept);
        });
    }

    void copy_list(std::span<const piece> pieces, std::byte* scratch, stream_handle s) override {
        for (const piece& p : pieces) {
            const typed_pointer from{const_cast<std::byte*>(p.from(scratch)), // NOLINT: only read
                                     p.src_is_pageable ? space::host : space::pinned};
            copy(copy_kind::automatic, {p.to(scratch)}, from, p.bytes, s);
        }
    }

    void copy_pieces(std::span<const piece> pieces, const piece* table, std::byte* scratch,
                     stream_handle s) override {
        const auto by_value = table == nullptr ? pieces : pieces.first(0);
        streams_.submit(
            s, [=, kept = std::vector(by_value.begin(), by_value.end()), n = pieces.size()] {
                for (const piece& p : std::span(table == nullptr ? kept.data() : table, n))
                    std::memcpy(p.to(scratch), p.from(scratch), p.bytes);
            });
    }

private:
    thread_streams& streams_;
};

/// A device variable is the host's own, which the loops read.
class cpu_kernels final : public loop_kernels {
public:
    cpu_kernels(thread_streams& streams, cpu_memory& all) : loop_kernels(streams), all_(all) {}

    void* find_symbol(const void* variable, std::size_t bytes, runtime_lookup /*find*/,
                      int device) override {
        auto* const start = static_cast<std::byte*>(const_cast<void*>(variable));
        if (all_.locate(start).where == space::host)
            all_.add({start, space::device, device}, bytes);
        return start;
    }

private:
    cpu_memory& all_;
};

} // namespace

backend open_cpu(int devices, std::size_t memory, thread_group& threads) {
    auto own_streams = make_thread_streams(devices, [] { return 0; }, threads);
    thread_streams& streams = *own_streams;
    auto own_memory = std::make_unique<cpu_memory>(devices, memory, streams);
    cpu_memory& all = *own_memory;
    return {.name = "cpu",
            .device_count = devices,
            .has_copy_list = true,
            .has_copy_pieces = true,
            .memory = std::move(own_memory),
            .streams = std::move(own_streams),
            .copies = std::make_unique<cpu_copies>(streams),
            .kernels = std::make_unique<cpu_kernels>(streams, all),
            .pool = std::make_unique<cpu_pool>(devices, all, streams),
            .virtual_memory = std::make_unique<cpu_virtual_memory>(all),
            .sharing = std::make_unique<cpu_sharing>(devices, all),
            .capture = streams.make_capture()};
}

} // namespace ferry::inline FERRY_ABI::detail
