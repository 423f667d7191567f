#pragma once

#include "memory/stream_cache.hpp"
#include "runtime/driver.hpp"
#include "runtime/host_function.hpp"
#include "runtime/journal.hpp"
#include "runtime/streams.hpp"

#include <ferry/stream.hpp>

namespace ferry::detail {

/// What a `ferry::stream` points to.
struct stream_link {
    std::shared_ptr<stream_cache> cache;
    std::shared_ptr<mailbox> failures = std::make_shared<mailbox>();
    bool closes = true; ///< False for a stand-in that ferry shows to a user's allocator.
};

/// The first thing that each public call makes. It names the call for errors, starts the
/// diagnostics, and refuses a call from a host function.
class entry {
public:
    entry(const char* name, call_site site, bool allowed_in_host_function = false)
        : call_(name, site) {
        if (!plain_sailing_.load(std::memory_order_acquire) || host_function_scope::active()) {
            begin_carefully(allowed_in_host_function);
        }
    }
    entry(const entry&) = delete;
    entry& operator=(const entry&) = delete;
    ~entry() {
        if (journal::open()) end_carefully();
    }

private:
    [[gnu::cold]] static void begin_carefully(bool allowed_in_host_function);
    [[gnu::cold]] static void end_carefully() noexcept;

    /// The settings have been read, and ask for no diagnostics.
    static constinit inline std::atomic<bool> plain_sailing_ = false;
    call call_;
};

/// Throws if the stream was moved from.
inline stream_link& link_of(const stream& s) {
    if (access::link(s) == nullptr) fail(errc::misuse, "the stream has been moved from.");
    driver(); // throws in a forked child
    return *access::link(s);
}

/// Null for `no_stream`.
inline stream_cache* home_of(const stream& s) {
    return &s == &no_stream ? nullptr : link_of(s).cache.get();
}

inline timeline* line_of(const stream& s) {
    return &s == &no_stream ? nullptr : &link_of(s).cache->line();
}

/// The timeline of a stream argument, for the length of a call. Null for none.
class call_stream {
public:
    explicit call_stream(stream_ref s)
        : raw_(access::is_native(s) ? raw_stream(s.native()) : nullptr),
          line_(raw_ ? raw_.get() : line_of(access::owned(s))) {}
    operator timeline*() const noexcept { return line_; }

private:
    std::shared_ptr<timeline> raw_;
    timeline* line_;
};

} // namespace ferry::detail
