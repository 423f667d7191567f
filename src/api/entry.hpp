#pragma once

// How a public call begins, and how it finds its stream.

#include "memory/allocate.hpp"
#include "streams/device_streams.hpp"
#include "streams/host_functions.hpp"

#include <ferry/detail/erased_allocator.hpp>

namespace ferry::inline FERRY_ABI::detail {

/// Reads the environment, and makes the observers that it asks for. Throws on a bad setting.
void start_context();

/// The first thing that each public call makes. It names the call for errors, starts the context,
/// and refuses a call from a host function.
class entry {
public:
    enum kind : std::uint8_t { needs_driver, host_only, transfer };

    entry(const char* name, call_site site, kind of = needs_driver) : call_(name, site) {
        if (of != host_only && in_host_function()) {
            fail(errc::misuse, "a host function may read and drop owners, but must not call the "
                               "driver. Make this call before enqueue(), or after it.");
        }
        if (!ctx().started.load(std::memory_order_acquire)) start_context();
        notify(&observer::call_began);
        call_.is_transfer = of == transfer;
    }
    entry(entry&&) = delete;
    ~entry() {
        if (call_.gates[0] != nullptr) capture_gate::leave_all(call_);
        if (observed()) ignore_errors([] { notify(&observer::call_ended); });
    }

    static kind for_space(space where) noexcept {
        return where == space::host ? host_only : needs_driver;
    }

private:
    call call_;
};

/// For one of ferry's allocators that an owner calls like a user's. It takes that owner's site, and
/// its device unless the allocator names one.
class allocator_entry {
    const call* const outer_ = call::current();
    const entry entry_;

public:
    allocator_entry(const char* name, call_site site, int named)
        : entry_(name, outer_ != nullptr ? outer_->site : site),
          device(named == current_device && outer_ != nullptr ? outer_->device : named) {}

    const int device;
};

/// An uninitialised block of `n` elements from a user's allocator.
owned_block allocate_from_user(const allocation_spec& spec, std::size_t n, stream_arena* home);

/// What a `ferry::stream` points to.
struct stream_link {
    std::shared_ptr<stream_arena> arena;
    bool closes = true; ///< False for a stand-in that ferry shows to a user's allocator.
    std::shared_ptr<host_function_queue> host_functions = std::make_shared<host_function_queue>();
};

/// Null for `no_stream`. Throws if the stream was moved from.
inline stream_arena* home_of(const stream& s) {
    if (&s == &no_stream) return nullptr;
    if (access::link(s) == nullptr) fail(errc::misuse, "the stream has been moved from.");
    driver(); // throws in a forked child
    stream_arena& home = *access::link(s)->arena;
    if (home.stream().is_default()) prepare_default_stream(home.stream());
    return &home;
}

/// The same for a call that uses the stream's handle, which waits for another thread's capture.
inline stream_state* state_of(const stream& s) {
    stream_arena* const home = home_of(s);
    if (home == nullptr) return nullptr;
    home->stream().enter_gate();
    return &home->stream();
}

/// The state of a stream argument, for the length of a call. Null for none.
class call_stream {
public:
    explicit call_stream(stream_ref s)
        : raw_(access::is_native(s) ? raw_stream(s.native()) : nullptr),
          state_(raw_ ? raw_.get() : state_of(access::owned(s))) {}
    operator stream_state*() const noexcept { return state_; }

private:
    std::shared_ptr<stream_state> raw_;
    stream_state* state_;
};

} // namespace ferry::inline FERRY_ABI::detail
