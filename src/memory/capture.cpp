#include "memory/capture.hpp"

#include "memory/allocate.hpp"
#include "streams/deferred_frees.hpp"
#include "streams/device_streams.hpp"

#include <gsl/util>

#include <bit>

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// Anyone else's memory must outlive the graph's launches.
bool is_own(const block& memory) {
    return memory.from != origin::none && memory.from != origin::external;
}

} // namespace

capture_state::capture_state(std::uint64_t capture, stream_state& first, bool begun_by_ferry)
    : id(capture), is_ferrys(begun_by_ferry), origin(first.weak_from_this()),
      origin_id(first.id()) {}

capture_state::~capture_state() {
    allow_outside_use();
    for (const auto& [memory, held] : blocks_) {
        if (is_own(*memory)) release_from_graph(*memory, origin_id);
    }
    for (const auto& entry : arenas_)
        clean_up([one = entry.second] {
            if (one) one->close();
        });
}

graph_arena& capture_state::arena_of(const stream_state& stream) {
    const std::scoped_lock held(mutex_);
    std::shared_ptr<graph_arena>& own = arenas_[stream.id()];
    if (!own) own = std::make_shared<graph_arena>(stream.device());
    return *own;
}

std::vector<block_ref> capture_state::blocks() {
    const std::scoped_lock held(mutex_);
    std::vector<block_ref> all;
    all.reserve(blocks_.size());
    for (const auto& [memory, kept] : blocks_) all.push_back(kept.held);
    return all;
}

bool capture_state::let_go(block& memory) {
    const std::scoped_lock held(mutex_);
    if (!blocks_.at(&memory).only_at_home || memory.details().used_outside_graph) return false;
    blocks_.erase(&memory);
    return has_let_go_ = true;
}

void capture_state::keep_new(block& memory) {
    stream_state& home = memory.home->stream();
    keep(memory, home);
    memory.details().made_in_capture = id;
    if (memory.from != origin::arena || memory.where() != space::device) return;
    // An earlier temporary may have had the memory.
    memory.uses.ready_after_last_work(home);
    const std::scoped_lock held(mutex_);
    memory.details().awaits_launch = is_ferrys && has_let_go_;
}

void capture_state::allow_outside_use() noexcept {
    const std::scoped_lock held(mutex_);
    if (!std::exchange(has_let_go_, false)) return;
    for (const auto& [memory, kept] : blocks_) {
        if (memory->made_in_capture() == id) memory->details().awaits_launch = false;
    }
}

void note_use_outside_graph(block& memory) {
    if (!memory.used_by_graph || memory.made_in_capture() == 0) return;
    if (memory.details().awaits_launch) {
        fail(errc::capture, "the span ", made_at{memory.made_at},
             " shares memory with earlier temporaries of its capture, so it can hold nothing until "
             "the graph's launch. Make a graph's inputs before the capture.");
    }
    memory.details().used_outside_graph = true;
}

void capture_state::keep(block& memory, const stream_state& by) {
    const std::scoped_lock held(mutex_);
    const bool at_home = memory.home && memory.home->stream().handle().native == by.handle().native;
    if (const auto known = blocks_.find(&memory); known != blocks_.end()) {
        known->second.only_at_home = known->second.only_at_home && at_home;
        return;
    }
    if (stream_point ready = memory.uses.ready_point(); ready.at != 0) {
        const auto same = std::ranges::find(ready_, ready.stream, &stream_point::stream);
        same == ready_.end() ? ready_.push_back(std::move(ready))
                             : void(same->at = std::max(same->at, ready.at));
    }
    blocks_.emplace(&memory, kept_block{block_ref(&memory), at_home});
    if (!is_own(memory)) return;
    ++memory.graphs; // the owner cannot end during a call on it
    memory.used_by_graph = true;
}

void capture_state::note(typed_pointer start, const footprint& memory) {
    const std::scoped_lock held(mutex_);
    foreign_.push_back({start, memory});
}

void capture_state::add_stream(stream_state& stream, const std::function<void()>& enter) {
    stream_state& standard = *ctx().streams[stream.device()].default_stream;
    if (!is_ferrys) return enter();
    // Only the capturing thread gets here.
    if (std::ranges::count(streams_, stream.shared_from_this()) == 0) {
        streams_.push_back(stream.shared_from_this());
        shut_gates_.push_back(stream.gate().shut(true));
        if (stream.follows_default()) shut_gates_.push_back(standard.gate().shut(false));
    }
    stream.enter_capture(standard, enter);
}

void* capture_state::end(bool keep) {
    const auto streams = std::exchange(streams_, {});
    const auto reopened_last = std::exchange(shut_gates_, {});
    ctx().captures->forget(id);
    const stream_handle first = streams.front()->handle();
    const auto leave = gsl::finally([&] {
        for (const auto& stream : streams)
            stream->leave_capture(*ctx().streams[stream->device()].default_stream);
    });
    return driver().capture->end_capture(first, keep);
}

std::shared_ptr<capture_state> capture_registry::begin(stream_state& stream) {
    auto made = std::make_shared<capture_state>(0, stream, true);
    bool begun = false;
    try {
        made->add_stream(stream, [&] {
            driver().capture->begin_capture(stream.handle());
            begun = true;
        });
        made->id = stream.capture_id();
        const std::scoped_lock held(mutex_);
        by_id_.insert_or_assign(made->id, made);
        return made;
    } catch (...) {
        if (begun) ignore_errors([&] { made->end(false); });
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

std::shared_ptr<stream_state> capture_registry::origin_of(stream_state& capturing) {
    std::shared_ptr<capture_state> entered;
    if (succeeds([&] { entered = of(capturing); })) return entered->origin.lock();
    const std::uint64_t id = capturing.capture_id();
    const std::scoped_lock held(mutex_);
    if (origins_.size() > threshold::max_open_captures) origins_.erase(origins_.begin());
    return origins_.try_emplace(id, capturing.weak_from_this()).first->second.lock();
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
