#pragma once

#include <ferry/stream.hpp>

namespace ferry::inline FERRY_ABI::detail {

class graph_state;

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// Work that `stream::capture` recorded, to be run as often as you like. It keeps the memory of
/// every span that it uses.
class graph {
public:
    graph() noexcept = default;
    graph(graph&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
    graph& operator=(graph other) noexcept {
        std::swap(state_, other.state_);
        return *this;
    }
    /// Does not wait, and does not disturb a launch that is in flight.
    ~graph();

    /// Runs it after its earlier launches, as a use of all that it touches. Waits as `copy` does.
    void launch(stream_ref s = {}, call_site site = {}) const;

    /// False if it was made by default, or moved from.
    explicit operator bool() const noexcept { return state_ != nullptr; }

private:
    friend class stream;
    graph(const stream& capturing, call_site site);
    void end_capture(call_site site);

    detail::graph_state* state_ = nullptr;
};

template <std::invocable Function>
graph stream::capture(Function&& function, call_site site) const {
    graph result(*this, site); // if `function` throws, the destructor ends the capture
    std::forward<Function>(function)();
    result.end_capture(site);
    return result;
}

} // namespace ferry::inline FERRY_ABI
