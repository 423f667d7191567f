#include "memory/capture.hpp"

#include "memory/allocate.hpp"
#include "streams/device_streams.hpp"
#include "streams/host_functions.hpp"

#include <bit>

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// Anyone else's memory must outlive the graph's launches.
bool is_own(const block& memory) {
    return memory.from != origin::none && memory.from != origin::external;
}

std::shared_ptr<void> shut_gate_for(const stream_state& stream) {
    return stream.follows_default() ? ctx().streams[stream.device()].gate.shut() : nullptr;
}

} // namespace

capture_state::capture_state(std::uint64_t capture, stream_state& first, bool begun_by_ferry)
    : id(capture), is_ferrys(begun_by_ferry), origin(first.weak_from_this()) {}

capture_state::~capture_state() {
    for (const auto& [memory, held] : blocks_) {
        if (is_own(*memory)) release_from_graph(*memory);
    }
}

void capture_state::keep(block& memory) {
    const std::scoped_lock held(mutex_);
    // The owner cannot end during a call on it.
    if (!blocks_.emplace(&memory, memory.self).second || !is_own(memory)) return;
    ++memory.graphs;
    memory.used_by_graph = true;
}

void capture_state::note(typed_pointer start, const footprint& memory) {
    const std::scoped_lock held(mutex_);
    foreign_.push_back({start, memory});
}

void capture_state::shut_out_default_stream(const stream_state& entering) {
    std::shared_ptr<void> shut = shut_gate_for(entering);
    const std::scoped_lock held(mutex_);
    if (!gate_) gate_ = std::move(shut);
}

std::shared_ptr<capture_state> capture_registry::begin(stream_state& stream) {
    std::shared_ptr<void> shut = shut_gate_for(stream);
    capture_ops& captures = *driver().capture;
    bool begun = false;
    try {
        stream.enter_capture(*ctx().streams[stream.device()].default_stream, [&] {
            captures.begin_capture(stream.handle());
            begun = true;
        });
        auto made = std::make_shared<capture_state>(stream.capture_id(), stream, true);
        const std::scoped_lock held(mutex_);
        by_id_.insert_or_assign(made->id, made);
        made->gate_ = std::move(shut);
        return made;
    } catch (...) {
        if (begun) retry_once([&] { captures.end_capture(stream.handle(), false); });
        throw;
    }
}

void capture_registry::forget(std::uint64_t id) noexcept {
    std::unique_lock held(mutex_);
    const auto gone = by_id_.extract(id);
    held.unlock();
}

std::shared_ptr<capture_state> capture_registry::find(std::uint64_t id) {
    const std::scoped_lock held(mutex_);
    const auto found = by_id_.find(id);
    return found != by_id_.end() ? found->second : nullptr;
}

std::shared_ptr<capture_state> capture_registry::of(stream_state& capturing) {
    const std::uint64_t id = capturing.capture_id();
    if (id == 0) fail(errc::capture, "the stream's capture has been invalidated. End it.");
    if (auto known = find(id)) return known;
    const callback on_destroyed = [](void* argument) noexcept {
        const host_function_scope scope(0);
        ctx().captures->forget(bits_of(argument));
    };
    // The graph cannot end before its capture does.
    driver().capture->on_graph_destroyed(capturing.handle(), on_destroyed,
                                         std::bit_cast<void*>(id));
    const std::scoped_lock held(mutex_);
    return by_id_.emplace(id, std::make_shared<capture_state>(id, capturing, false)).first->second;
}

} // namespace ferry::inline FERRY_ABI::detail
