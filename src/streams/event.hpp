#pragma once

#include "runtime/platform.hpp"

namespace ferry::detail {

/// One of the back end's events, from its device's pool.
class native_event {
public:
    explicit native_event(int device, bool timed = false);
    native_event(const native_event&) = delete;
    native_event& operator=(const native_event&) = delete;
    ~native_event();

    [[nodiscard]] event_handle handle() const noexcept { return handle_; }

    void record(stream_handle s);
    /// Blocks.
    void synchronize() const;
    [[nodiscard]] bool done() const;
    /// Both must be timed, and done.
    [[nodiscard]] double milliseconds_since(const native_event& start) const;

private:
    event_handle handle_;
    bool timed_;
};

using event_ptr = std::shared_ptr<native_event>;

/// A new event, recorded on the stream.
event_ptr record_event(stream_handle s, bool timed = false);

/// A device's idle events.
class event_pool {
public:
    explicit event_pool(int device);
    ~event_pool();

    /// Null if there is none.
    [[nodiscard]] void* take(bool timed) noexcept;
    /// False if the pool is full.
    [[nodiscard]] bool insert(void* event, bool timed) noexcept;

private:
    int device_;
    spin_lock lock_;
    std::array<std::vector<void*>, 2> idle_;
};

} // namespace ferry::detail
