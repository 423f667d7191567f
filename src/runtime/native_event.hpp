#pragma once

#include "backend/backend.hpp"

namespace ferry::detail {

/// One of the back end's events, on loan from a pool.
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

} // namespace ferry::detail
