#pragma once

// All that ferry asks of a platform. A back end checks nothing, caches nothing and plans nothing.
// Its operations take their device explicitly, leave the thread's current device alone, and may be
// called from any thread. They fail through `raise`, or with std::bad_alloc.

#include "backend/walk.hpp"
#include "base/os.hpp"

#include <ferry/detail/runtime_calls.hpp>

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace ferry::inline FERRY_ABI::detail {

class thread_group;

enum class failure : std::uint8_t {
    unsupported,
    out_of_memory,
    no_device,
    device_fault,
    capture,
    unjoined,
    foreign_context,
    not_shared,
    other
};

/// Throws the error that the user sees. `what` is the platform's function, or the missing feature.
[[noreturn, gnu::cold]] void raise(failure kind, std::string_view what,
                                   std::string_view reason = {});

/// A null `native` is the device's default stream.
struct stream_handle {
    void* native = nullptr;
    int device = 0;
};

struct event_handle {
    void* native = nullptr;
    int device = 0;
};

/// An address, and what is really there.
struct typed_pointer {
    std::byte* address = nullptr;
    space where = space::host;
    int device = 0;

    [[nodiscard]] typed_pointer operator+(std::size_t offset) const noexcept {
        return {address + offset, where, device};
    }
};

/// What the platform knows of an address. Memory that it does not know is `space::host`.
struct pointer_info {
    space where = space::host;
    int device = 0;
    const std::byte* end = nullptr; ///< Of the allocation; null if unknown.
    /// It is locked, but a device sees it at another address, so it counts as `space::host`.
    bool locked_elsewhere = false;
};

/// What there is to know of a user's native handle.
struct stream_info {
    stream_handle handle; ///< With a null `native` if it names the default stream.
    bool non_blocking = false;
    bool per_thread = false; ///< The handle names a different stream on each thread.
    std::uint64_t id = 0;    ///< Never reused. 0 if there is none, as during a capture.
};

/// A graph that is ready to launch.
struct graph_handle {
    void* native = nullptr;
    int device = 0;
};

/// A launch of a user's `__global__` function.
struct kernel_launch {
    const void* function;
    runtime_lookup find; ///< If null, the back end's own runtime is asked.
    std::array<std::size_t, 3> blocks;
    std::array<std::size_t, 3> threads;
    std::size_t shared_bytes;
    void** arguments;
};

using callback = void (*)(void*) noexcept;

/// Every back end aligns its allocations at least so.
inline constexpr std::size_t backend_alignment = 256;

// NOLINTBEGIN(misc-unused-parameters): a platform may lack what has a body here
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

struct memory_ops {
    virtual ~memory_ops() = default;
    virtual std::size_t capacity(int device) = 0;
    virtual void* allocate(space where, int device, std::size_t bytes) = 0;
    /// Waits for all work on the device first.
    virtual void free(typed_pointer memory) = 0;
    virtual pointer_info locate(const void* address) = 0;

    /// Makes host memory reachable from every device, at the same address, or else fails.
    virtual void register_host(typed_pointer start, std::size_t bytes) {
        raise(failure::unsupported, "locking existing pages");
    }
    /// Waits for all work on the device first.
    virtual void unregister_host(typed_pointer start) {}

    virtual void prefetch(typed_pointer start, std::size_t bytes, space to, stream_handle s) {
        raise(failure::unsupported, "prefetching");
    }
    virtual void advise(typed_pointer start, std::size_t bytes, advice hint) {
        raise(failure::unsupported, "advice on managed memory");
    }
};

/// Streams are ordered with their device's default stream unless they are non-blocking.
struct stream_ops {
    virtual ~stream_ops() = default;
    virtual int current_device() = 0;
    /// Fails if this thread's default stream is not the one that a null handle names here.
    virtual void check_context() {}
    /// Waits for all work on the device, without disturbing a capture.
    virtual void synchronize_device(int device) = 0;

    virtual void* create_stream(int device, int priority, bool non_blocking) = 0;
    /// Does not wait; queued work still runs.
    virtual void destroy_stream(stream_handle s) = 0;
    /// These two may overlook the default stream's work, which an event on the stream never does.
    virtual void synchronize_stream(stream_handle s) = 0;
    virtual bool query_stream(stream_handle s) = 0;
    virtual void enqueue(stream_handle s, callback function, void* argument) = 0;
    virtual stream_info identify(void* native) { raise(failure::unsupported, "a native stream"); }

    virtual void* create_event(int device, bool timed) = 0;
    virtual void destroy_event(event_handle e) = 0;
    virtual void record_event(event_handle e, stream_handle s) = 0;
    /// Waits for the event as it is recorded now; recording it again changes nothing.
    virtual void wait_event(stream_handle s, event_handle e) = 0;
    virtual void synchronize_event(event_handle e) = 0;
    virtual bool query_event(event_handle e) = 0;
    virtual double elapsed_ms(event_handle start, event_handle stop) = 0;

    // A named range for the platform's profiler.
    virtual void begin_range(const char* name) {}
    virtual void end_range() {}
};

/// Copies and fills are queued on the stream. Only `copy`, `copy_2d` and `copy_list` take pageable
/// memory: they have read a pageable source on return, and may block.
struct copy_ops {
    virtual ~copy_ops() = default;
    virtual void copy(copy_kind kind, typed_pointer dst, typed_pointer src, std::size_t bytes,
                      stream_handle s) = 0;
    virtual void copy_strided(std::byte* dst, const std::byte* src, const shape& rows,
                              stream_handle s) = 0;
    /// The pattern has at most `max_pattern_bytes`, and its size divides the width of a row.
    virtual void fill(typed_pointer dst, const shape& rows, std::span<const std::byte> pattern,
                      stream_handle s) = 0;
    /// It may wait for the device. Without it, the first operation that needs a kernel loads them.
    virtual void load_kernels(int device) {}

    /// False, with nothing queued, if the platform cannot take the rows in this form.
    virtual bool copy_2d(typed_pointer dst, typed_pointer src, std::size_t width, const axis& rows,
                         stream_handle s) {
        return false;
    }

    // A back end says whether it has these two.

    /// Pieces of any length, on the copy engines. Not on the default stream, nor in a capture.
    virtual void copy_list(std::span<const piece> pieces, std::byte* scratch, stream_handle s) {}
    /// Pieces of up to `max_piece_bytes`, in a kernel. `table`, if not null, holds the same pieces
    /// in device memory.
    virtual void copy_pieces(std::span<const piece> pieces, const piece* table, std::byte* scratch,
                             stream_handle s) {}
};

/// Users' kernels and device variables. A back end takes the one form of kernel that it names.
struct kernel_ops {
    enum class form : std::uint8_t { none, global_function, submission, host_loop };

    virtual ~kernel_ops() = default;
    [[nodiscard]] virtual form takes() const = 0;
    /// A size past the device's limits is refused in words, and leaves a capture valid.
    virtual void launch(const kernel_launch& kernel, stream_handle s) {
        raise(failure::unsupported, "launching a __global__ function (for_each_index works)");
    }
    /// Calls `queue_kernel` with the native stream.
    virtual void submit(const std::function<void(void*)>& queue_kernel, stream_handle s) {}
    /// A loop that gives false has faulted the device.
    virtual void run_loop(const std::function<bool()>& loop, stream_handle s) {}

    /// The device's address of a variable; or null, which may leave an error in the runtime.
    virtual void* find_symbol(const void* variable, std::size_t bytes, runtime_lookup find,
                              int device) {
        raise(failure::unsupported, "device variables");
    }
    /// The runtime's error that this thread has not yet read, unless it is a fault. It stays.
    virtual std::string unread_error() { return {}; }
};

/// A small allocation in the driver's pool keeps all of the large piece that it lies in from going
/// back. So each device has this many pools, for very different sizes.
inline constexpr unsigned pool_count = 2;

/// Stream-ordered pools of device memory.
struct pool_ops {
    virtual ~pool_ops() = default;
    virtual void* allocate_async(stream_handle s, std::size_t bytes, unsigned pool) = 0;
    virtual void free_async(stream_handle s, void* address) = 0;
    virtual std::size_t pool_reserved(int device) = 0;
    /// It may keep a block until the host has waited for the stream that freed it.
    virtual void pool_trim(int device) {}
};

/// Sizes are multiples of the page size, and `unmap` undoes exactly one `map`.
struct virtual_memory_ops {
    virtual ~virtual_memory_ops() = default;
    virtual std::size_t page_size(int device) = 0;
    virtual void* reserve_addresses(int device, std::size_t bytes) = 0;
    virtual void release_addresses(typed_pointer start, std::size_t bytes) = 0;
    virtual void map(typed_pointer start, std::size_t bytes) = 0;
    virtual void unmap(typed_pointer start, std::size_t bytes) = 0;
};

/// Device memory that lives for as long as any process has a descriptor or a mapping of it. Sizes
/// are multiples of the page size.
struct sharing_ops {
    virtual ~sharing_ops() = default;

    virtual std::size_t page_size() = 0;
    virtual descriptor create(int device, std::size_t bytes) = 0;
    /// Fails with `not_shared` for any other descriptor or size.
    virtual typed_pointer map(const descriptor& memory, std::size_t bytes) = 0;
    virtual void unmap(typed_pointer start, std::size_t bytes) = 0;
};

struct capture_ops {
    virtual ~capture_ops() = default;
    /// True also for a default stream that a capture on another stream forbids to use.
    virtual bool is_capturing(stream_handle s) = 0;
    /// The same for all the streams of one capture, and never reused. 0 outside a valid one.
    virtual std::uint64_t capture_id(stream_handle s) = 0;
    /// Calls `function`, as a host function, once the graph being captured and its runs are gone.
    virtual void on_graph_destroyed(stream_handle s, callback function, void* argument) {
        raise(failure::unsupported, "making a span in a capture that ferry did not begin");
    }

    /// It restricts no thread's other calls.
    virtual void begin_capture(stream_handle s) = 0;
    /// The capture is over even if this throws. Gives null unless `keep`.
    virtual void* end_capture(stream_handle s, bool keep) = 0;
    /// Each launch also comes after the graph's earlier ones.
    virtual void launch_graph(graph_handle graph, stream_handle s) = 0;
    /// Its launches must be done.
    virtual void destroy_graph(graph_handle graph) = 0;
};

#pragma GCC diagnostic pop
// NOLINTEND(misc-unused-parameters)

struct backend {
    std::string_view name;
    int device_count = 0;
    bool native_streams = false; ///< Whether a `stream_handle::native` means anything to users.
    bool no_bus = false; ///< Whether the devices are the host, so that staging gains nothing.
    /// Whether the devices reach pageable memory by the host's page tables, as on a GH200. Staging
    /// gains nothing there either, but the driver's upload has to wait until it is done.
    bool reaches_pageable = false;
    bool has_copy_list = false;
    bool has_copy_pieces = false;
    std::unique_ptr<memory_ops> memory;
    std::unique_ptr<stream_ops> streams;
    std::unique_ptr<copy_ops> copies;
    std::unique_ptr<kernel_ops> kernels;
    // Null where the platform has none.
    std::unique_ptr<pool_ops> pool = nullptr;
    std::unique_ptr<virtual_memory_ops> virtual_memory = nullptr;
    std::unique_ptr<sharing_ops> sharing = nullptr;
    std::unique_ptr<capture_ops> capture = nullptr;
};

/// Each of its devices has `memory` bytes.
backend open_cpu(int devices, std::size_t memory, thread_group& threads);

/// The name of this build's GPU back end; empty if it has none.
extern const std::string_view gpu_backend_name;
backend open_gpu(thread_group& threads);

} // namespace ferry::inline FERRY_ABI::detail
