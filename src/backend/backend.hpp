#pragma once

// All that ferry asks of a platform. A back end checks nothing, caches nothing and plans nothing.
// Its operations take their device explicitly, leave the thread's current device alone, and may be
// called from any thread. A platform may refuse those that have a body here.

#include "backend/piece.hpp"
#include "base/shape.hpp"

#include <memory>
#include <span>
#include <string_view>

namespace ferry::detail {

class thread_group;

enum class outcome : std::uint8_t {
    ok,
    unsupported,
    out_of_memory,
    no_device,
    device_fault,
    capture,
    foreign_context,
    failed,
};

struct [[nodiscard]] status {
    outcome code = outcome::ok;
    const char* call = "";   ///< The platform's function. A static string.
    const char* reason = ""; ///< Valid until this thread's next call.

    [[nodiscard]] bool ok() const noexcept { return code == outcome::ok; }
};

inline status unsupported(const char* feature) noexcept {
    return {outcome::unsupported, feature, "not supported"};
}

/// Returns a failed status to the caller.
#define FERRY_TRY(...)                                                                             \
    if (const status tried = (__VA_ARGS__); !tried.ok()) return tried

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
};

using callback = void (*)(void*) noexcept;

/// Every back end aligns its allocations at least so.
inline constexpr std::size_t backend_alignment = 256;

class operations {
public:
    operations() = default;
    operations(const operations&) = delete;
    operations& operator=(const operations&) = delete;
    virtual ~operations() = default;
};

// NOLINTBEGIN(readability-named-parameter, misc-unused-parameters)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

class memory_ops : public operations {
public:
    virtual status capacity(int device, std::size_t& bytes) noexcept = 0;
    virtual status allocate(space where, int device, std::size_t bytes, void*& out) noexcept = 0;
    /// Waits for all work on the device first.
    virtual status free(typed_pointer memory) noexcept = 0;
    virtual status locate(const void* address, pointer_info& out) noexcept = 0;

    /// Makes host memory reachable from every device, at the same address.
    virtual status register_host(typed_pointer start, std::size_t bytes) noexcept {
        return unsupported("locking existing pages");
    }
    /// Waits for all work on the device first.
    virtual status unregister_host(typed_pointer start) noexcept {
        return unsupported("locking existing pages");
    }

    virtual status prefetch(typed_pointer start, std::size_t bytes, space to,
                            stream_handle s) noexcept {
        return unsupported("prefetching");
    }
    virtual status advise(typed_pointer start, std::size_t bytes, advice hint) noexcept {
        return unsupported("advice on managed memory");
    }
};

/// A stream-ordered pool of device memory.
class pool_ops : public operations {
public:
    virtual status allocate_async(stream_handle s, std::size_t bytes, void*& out) noexcept = 0;
    virtual status free_async(stream_handle s, void* address) noexcept = 0;
    virtual status pool_reserved(int device, std::size_t& bytes) noexcept = 0;
    /// It may keep a block until the host has waited for the stream that freed it.
    virtual status pool_trim(int device) noexcept = 0;
};

/// Sizes are multiples of the page size, and `unmap` undoes exactly one `map`.
class virtual_memory_ops : public operations {
public:
    virtual status page_size(int device, std::size_t& bytes) noexcept = 0;
    virtual status reserve_addresses(int device, std::size_t bytes, void*& out) noexcept = 0;
    virtual status release_addresses(typed_pointer start, std::size_t bytes) noexcept = 0;
    virtual status map(typed_pointer start, std::size_t bytes) noexcept = 0;
    virtual status unmap(typed_pointer start, std::size_t bytes) noexcept = 0;
};

class capture_ops : public operations {
public:
    /// True also for a default stream that a capture on another stream forbids to use.
    virtual status is_capturing(stream_handle s, bool& capturing) noexcept = 0;
    /// The same for all the streams of one capture, and never reused.
    virtual status capture_id(stream_handle s, std::uint64_t& id) noexcept {
        return unsupported("making or initialising a span in a graph capture");
    }
    /// Calls `function`, as a host function, once the graph being captured and its runs are gone.
    virtual status on_graph_destroyed(stream_handle s, callback function, void* argument) noexcept {
        return unsupported("graph capture");
    }
};

/// Streams are ordered with their device's default stream unless they are non-blocking.
class stream_ops : public operations {
public:
    virtual status current_device(int& device) noexcept = 0;
    /// Fails if this thread's default stream is not the one that a null handle names here.
    virtual status check_context() noexcept { return {}; }
    /// Waits for all work on the device, without disturbing a capture.
    virtual status synchronize_device(int device) noexcept = 0;

    virtual status create_stream(int device, int priority, bool non_blocking,
                                 void*& out) noexcept = 0;
    /// Does not wait; queued work still runs.
    virtual status destroy_stream(stream_handle s) noexcept = 0;
    /// These two may overlook the default stream's work, which an event on the stream never does.
    virtual status synchronize_stream(stream_handle s) noexcept = 0;
    virtual status query_stream(stream_handle s, bool& idle) noexcept = 0;
    virtual status enqueue(stream_handle s, callback function, void* argument) noexcept = 0;

    virtual status create_event(int device, bool timed, void*& out) noexcept = 0;
    virtual status destroy_event(event_handle e) noexcept = 0;
    virtual status record_event(event_handle e, stream_handle s) noexcept = 0;
    /// Waits for the event as it is recorded now; recording it again changes nothing.
    virtual status wait_event(stream_handle s, event_handle e) noexcept = 0;
    virtual status synchronize_event(event_handle e) noexcept = 0;
    virtual status query_event(event_handle e, bool& done) noexcept = 0;
    virtual status elapsed(event_handle start, event_handle stop, double& ms) noexcept = 0;

    /// What there is to know of a user's native handle.
    struct identity {
        stream_handle handle;    ///< With a null `native` if it names the default stream.
        bool per_thread = false; ///< The handle names a different stream on each thread.
        bool non_blocking = false;
    };
    virtual status identify(void* native, identity& out) noexcept {
        return unsupported("a native stream handle");
    }

    // A named range for the platform's profiler.
    virtual void begin_range(const char* name) noexcept {}
    virtual void end_range() noexcept {}
};

/// Copies and fills are queued on the stream. Only `copy`, `copy_2d` and `copy_list` take pageable
/// memory: they have read a pageable source on return, and may block.
class copy_ops : public operations {
public:
    virtual status copy(copy_kind kind, typed_pointer dst, typed_pointer src, std::size_t bytes,
                        stream_handle s) noexcept = 0;
    virtual status copy_strided(std::byte* dst, const std::byte* src, const shape& rows,
                                stream_handle s) noexcept = 0;
    /// The pattern has at most `max_pattern_bytes`, and its size divides the width of a row.
    virtual status fill(typed_pointer dst, const shape& rows, std::span<const std::byte> pattern,
                        stream_handle s) noexcept = 0;

    /// Loads the kernels, which may wait for the device. Otherwise the first to need one does.
    virtual status load_kernels(int device) noexcept { return {}; }

    virtual status copy_2d(typed_pointer dst, typed_pointer src, std::size_t width,
                           const axis& rows, stream_handle s) noexcept {
        return unsupported("a 2D copy");
    }
    /// Pieces of any length, on the copy engines. Not on the default stream, nor in a capture.
    virtual status copy_list(std::span<const piece> pieces, std::byte* scratch,
                             stream_handle s) noexcept {
        return unsupported("a list of copies");
    }
    /// Pieces of up to `max_piece_bytes`, in a kernel. `table`, if not null, holds the same pieces
    /// in device memory.
    virtual status copy_pieces(std::span<const piece> pieces, const piece* table,
                               std::byte* scratch, stream_handle s) noexcept {
        return unsupported("a batched copy");
    }
};

#pragma GCC diagnostic pop
// NOLINTEND(readability-named-parameter, misc-unused-parameters)

struct backend {
    std::string_view name;
    int device_count = 0;
    bool native_streams = false; ///< Whether a `stream_handle::native` means anything to users.
    bool emulated = false;       ///< Whether host functions stand in for kernels.
    bool no_bus = false; ///< Whether the devices are the host, so that staging gains nothing.
    std::unique_ptr<memory_ops> memory;
    std::unique_ptr<stream_ops> streams;
    std::unique_ptr<copy_ops> copies;
    // Null where the platform has none.
    std::unique_ptr<pool_ops> pool = nullptr;
    std::unique_ptr<virtual_memory_ops> virtual_memory = nullptr;
    std::unique_ptr<capture_ops> capture = nullptr;
};

struct cpu_options {
    int devices;
    std::size_t memory; ///< Of each device.
};

backend open_cpu(const cpu_options& options, thread_group& threads);

/// The name of this build's GPU back end; empty if it has none.
extern const std::string_view gpu_backend_name;
status open_gpu(backend& out, thread_group& threads);

} // namespace ferry::detail
