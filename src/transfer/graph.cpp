#include "transfer/graph.hpp"

#include "streams/deferred_frees.hpp"

#include <gsl/util>

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// A launch would work on memory that the span no longer has.
void require_in_place(const block& memory, std::size_t bytes) {
    if (memory.is(block_state::live)) {
        if (bytes <= memory.bytes) return;
        fail(errc::misuse, "the graph uses ", name_span(memory.label(), "a span", memory.where()),
             ", which has shrunk since. Capture the graph again.");
    }
    if (memory.ended_by() == nullptr && memory.from != origin::external) return;
    fail(errc::misuse, "the graph uses ", name_span(memory.label(), "a span", memory.where()), ", ",
         made_at{memory.made_at},
         memory.ended_by() != nullptr
             ? text(", whose memory was moved by ", memory.ended_by(), " at ", memory.ended_at())
             : ", which is gone, and whose memory was not ferry's to keep",
         ". Capture the graph again.");
}

} // namespace

graph_state::graph_state(stream_state& stream)
    : handle_{nullptr, stream.device()},
      launches_(empty_block(space::device, stream.device(), nullptr)),
      capture_(ctx().captures->begin(stream)) {
    ignore_errors([&] { notify(&observer::capture_began, capture_->id); });
}

graph_state::~graph_state() {
    if (handle_.native != nullptr) retry_once([&] { driver().capture->destroy_graph(handle_); });
    ignore_errors([&] { notify(&observer::graph_destroyed, capture_->id); });
}

void graph_state::end_capture(bool keep) {
    if (keep) list_operands(); // the driver would refuse freed memory in its own words
    capturing_ = false;
    const auto over = gsl::finally(
        [&] { ignore_errors([&] { notify(&observer::capture_ended, capture_->id); }); });
    handle_.native = capture_->end(keep);
}

void graph_state::list_operands() {
    const auto add = [&](block& memory) {
        touched_.push_back({{{memory.data, memory.where(), memory.device()},
                             &memory,
                             memory.where(),
                             false,
                             memory.bytes},
                            block_ref(&memory)});
    };
    add(*launches_);
    for (const block_ref& held : capture_->blocks()) {
        block* const memory = held.get();
        // A stream-ordered allocator's temporary is made and freed by the graph itself.
        if (memory->made_in_capture() != capture_->id) require_in_place(*memory, 0);
        if (memory->is(block_state::live)) add(*memory);
    }
    for (const auto& [start, memory] : capture_->foreign())
        touched_.push_back({{start, nullptr, start.where}, nullptr, &memory});
    for (const operand& one : touched_) operands_.push_back(&one);
}

void graph_state::launch(stream_state* stream) {
    if (stream != nullptr && stream->device() != handle_.device) {
        fail(errc::misuse, "the graph was captured on device ", handle_.device,
             " but the stream is on ", stream->device(), '.');
    }
    if (stream != nullptr && stream->capturing())
        refuse_capture("a graph's launch", "Call the function that it was captured from.");
    for (const operand* one : operands_) {
        if (one->owner != nullptr) require_in_place(*one->owner, one->bytes);
    }
    capture_->allow_outside_use();
    submission work(stream, operands_, handle_.device);
    come_after(capture_->ready(), stream);
    notify(&observer::graph_launching, capture_->id, stream);
    driver().capture->launch_graph(handle_, work.queueing());
    work.finish({"graph", "-", 0, true});
}

void graph_state::destroy(std::unique_ptr<graph_state> graph) {
    if (graph->capturing_) graph->end_capture(false);
    use_list& launches = graph->launches_->uses;
    if (succeeds([&] { launches.freeze(); }) && launches.finished()) return;
    const stream_id origin = graph->capture_->origin_id;
    ctx().deferred_frees->add_blocking(origin, [last = graph.release()] {
        const std::unique_ptr<graph_state> owned(last);
        owned->launches_->uses.wait_passively();
    });
}

} // namespace ferry::inline FERRY_ABI::detail
