#pragma once

// Where streams and events come from.

#include "streams/stream_state.hpp"

namespace ferry::inline FERRY_ABI::detail {

/// What each device has once.
class device_streams {
public:
    explicit device_streams(int device);
    ~device_streams();

    /// ferry's own non-blocking stream. Nothing on it ever waits for a user's work.
    stream_state& private_stream();
    /// Another such stream, which the caller has alone for as long as it holds the result.
    [[nodiscard]] std::shared_ptr<stream_state> lend();

    std::shared_ptr<stream_state> default_stream;

private:
    friend class native_event;
    spin_lock events_lock_;
    std::array<std::vector<void*>, 2> idle_events_; ///< Untimed, and timed.
    std::mutex mutex_;
    std::shared_ptr<stream_state> private_;
    std::vector<std::shared_ptr<stream_state>> for_lending_;
};

inline stream_state& private_stream(int device) { return ctx().streams[device].private_stream(); }

/// For each call that uses the default stream. Throws if this thread's is not the one ferry tracks.
stream_state& prepare_default_stream(stream_state& stream);
inline stream_state& default_stream(int device) {
    return prepare_default_stream(*ctx().streams[device].default_stream);
}

std::shared_ptr<stream_state> create_stream(int device, int priority, bool non_blocking);
std::shared_ptr<stream_state> borrow_stream(void* native);
/// For one call, which must leave an event for whatever it notes.
std::shared_ptr<stream_state> raw_stream(void* native);

/// Throws on a back end whose handles mean nothing to users.
void require_native_streams(std::string_view remedy);

} // namespace ferry::inline FERRY_ABI::detail
