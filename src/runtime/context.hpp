#pragma once

#include <ferry/space.hpp>

#include <gsl/assert>

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

namespace ferry::inline FERRY_ABI::detail {

struct backend;
class block_index;
class capture_gate;
class capture_registry;
class copy_pool;
class deferred_free_queues;
class device_memory_state;
class device_streams;
class foreign_uses;
class growable_ranges;
class host_function_order;
class host_range_locks;
class memory_counters;
class observer;
class platform;
class settings;
class shareable_mappings;
class shortage_hook;
class symbol_table;
class thread_group;

inline constexpr int max_devices = 64;

/// A `T` for each device, made from the device's number on first use.
template <class T> class per_device {
public:
    per_device() = default;
    per_device(per_device&&) = delete;
    ~per_device() { clear(); }

    void clear() noexcept {
        for (std::atomic<T*>& slot : slots_) {
            delete slot.load();
            slot = nullptr;
        }
    }

    T& operator[](int device) {
        std::atomic<T*>& slot = slots_.at(static_cast<std::size_t>(device));
        T* known = slot.load(std::memory_order_acquire);
        if (known != nullptr) return *known;
        auto mine = std::make_unique<T>(device);
        return slot.compare_exchange_strong(known, mine.get()) ? *mine.release() : *known;
    }

    /// Only those in use, since looking at any other device would start it up.
    [[nodiscard]] std::vector<T*> made() const {
        std::vector<T*> all;
        for (T* const one : slots_) {
            if (one != nullptr) all.push_back(one);
        }
        return all;
    }

private:
    std::array<std::atomic<T*>, max_devices> slots_{};
};

/// All the state of the process. It is made by the first call, which may come before `main`, and
/// destroyed only when a plugin is unloaded; api/lifetime.cpp does both.
///
/// The members stand in lock order: a thread that holds a lock of one takes only locks of those
/// below it. A layer sees only the members whose headers it may include.
struct context {
    context();
    context(context&&) = delete;
    ~context();

    // Before these comes the gate of the call's own stream.
    std::unique_ptr<capture_gate> default_streams_gate;
    std::unique_ptr<host_range_locks> host_ranges;
    per_device<device_memory_state> memory;
    std::unique_ptr<growable_ranges> growable;
    std::unique_ptr<shareable_mappings> shareable;
    std::unique_ptr<capture_registry> captures;
    std::unique_ptr<foreign_uses> foreign;
    std::unique_ptr<block_index> index;
    // Here come each arena's spin lock, each block's use_list, the default stream's stream_state,
    // and then any other.
    std::vector<std::unique_ptr<observer>> observers; ///< Fixed once `started`.
    per_device<device_streams> streams;
    std::unique_ptr<host_function_order> host_functions;
    std::unique_ptr<deferred_free_queues> deferred_frees;
    std::unique_ptr<shortage_hook> shortage;
    std::unique_ptr<symbol_table> symbols;
    std::unique_ptr<copy_pool> copy_threads;
    std::unique_ptr<detail::platform> platform;
    std::unique_ptr<thread_group> threads;

    // These need no lock.
    std::unique_ptr<detail::settings> settings;
    std::unique_ptr<memory_counters> counters;
    std::atomic<std::uint64_t> streams_made = 0;
    /// The back end. Null until its first use, and again in a forked child.
    std::atomic<backend*> driver = nullptr;
    /// The environment has been read, and the observers that it asks for are there.
    std::atomic<bool> started = false;
    /// Each span is an allocation of its own, of its exact size, so that sanitizers see its bounds.
    bool exact_allocations = false;
    /// This is the child of a process that had opened its back end. The threads, locks and device
    /// state did not come along, so here ferry touches only plain host memory.
    bool forked = false;
    /// The driver may be gone already, so a destructor's failure is no news.
    std::atomic<bool> exiting = false;
};

extern constinit std::atomic<context*> the_context;
[[gnu::cold]] context& create_context();

inline context& ctx() {
    context* const made = the_context.load(std::memory_order_acquire);
    return made != nullptr ? *made : create_context();
}

} // namespace ferry::inline FERRY_ABI::detail
