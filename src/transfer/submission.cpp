#include "transfer/submission.hpp"

#include "memory/capture.hpp"
#include "memory/foreign.hpp"
#include "memory/index.hpp"
#include "streams/device_streams.hpp"
#include "streams/host_functions.hpp"

#include <gsl/util>

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// The device whose kernels can reach the operands: `preferred`, if that will do.
int device_for(operand_list operands, int preferred) {
    int device = current_device;
    for (const operand* o : operands) {
        if (!o->on_device() || (o->owner == nullptr && o->at.address == nullptr)) continue;
        if (o->at.device == preferred) return preferred;
        if (device == current_device) device = o->at.device;
    }
    return device == current_device ? preferred : device;
}

stream_state& default_stream_for(operand_list operands, int device = current_device) {
    if (device == current_device) device = device_for(operands, current_device);
    return default_stream(resolve_device(device));
}

[[noreturn]] void refuse_default_stream() {
    refuse_capture("work on the default stream",
                   "Pass a stream, or capture on one that is non_blocking.");
}

/// Of the default stream's work, only a host function can touch pageable memory.
bool default_stream_has_host_function() {
    return driver_in_use() && !ctx().host_functions->empty() &&
           follows_host_function(*ctx().streams[resolve_device(current_device)].default_stream);
}

void declare(const operand& used, stream_state& stream, std::uint64_t capture) {
    if (used.owner != nullptr) return used.owner->uses.declare(stream, capture);
    if (foreign_uses::needed_for(stream)) ctx().foreign->declare(used.touched().bounds(), stream);
}

/// A graph of ferry's notes the use at each launch. The user's own is launched unseen, so its
/// memory counts as declared on the streams that it is likely to run on.
void add_to_capture(const operand& used, stream_state& stream) {
    const std::uint64_t id = stream.capture_id();
    const auto origin = ctx().captures->origin_of(stream);
    // There is none where the platform cannot keep memory for the user's graph.
    const auto capture = ctx().captures->find(id);
    if (capture && used.owner != nullptr) capture->keep(*used.owner, stream);
    if (capture && capture->is_ferrys) {
        if (used.owner == nullptr) capture->note(used.at, used.touched());
        return;
    }
    for (stream_state* const on : {&stream, origin.get()}) {
        if (on != nullptr && !on->is_raw()) declare(used, *on, id);
    }
}

} // namespace

void wait_for_work_on(const operand& side) {
    const auto wait_for = [](block* memory) {
        if (memory != nullptr) memory->uses.wait();
        notify(&observer::block_awaited, memory, nullptr);
    };
    wait_for(side.owner);
    if (side.owner == nullptr || side.plain()) ctx().foreign->wait(side.touched());
    for (const block_ref& part : ctx().index->external_within(side.touched())) wait_for(part.get());
}

submission::submission(stream_state* given, operand_list operands, std::optional<int> device)
    : given_(given), operands_(operands) {
    choose_stream(device);
    if (stream_ == nullptr) return;
    for (const operand* o : operands_) {
        if (!capturing_ && o->owner != nullptr) note_use_outside_graph(*o->owner);
    }
    if (!capturing_) notify(&observer::work_began, *this);
    if (on_other_device_) [[unlikely]]
        stream_->order_after(*given_, given_->mark());
    for (const operand* o : operands_) {
        if (given_ == nullptr) {
            if (o->reachable()) wait_for_work_on(*o);
        } else if (o->owner == nullptr || o->owner->where() != space::host) {
            if (o->owner != nullptr) o->owner->uses.order_when_ready(*stream_);
            if (capturing_) add_to_capture(*o, *stream_);
        }
    }
    if (given_ != nullptr) return;
    wait_for_other_devices();
    notify(&observer::stream_awaited, *stream_);
}

void submission::wait_for_other_devices() const {
    for (const operand* o : operands_) {
        if (!o->on_device_other_than(stream_->device()) || o->bytes == 0) continue;
        stream_state& theirs = default_stream(o->at.device);
        if (theirs.capturing()) refuse_default_stream();
        theirs.synchronize();
        notify(&observer::stream_awaited, theirs);
    }
}

void submission::choose_stream(std::optional<int> named) {
    drained_ = given_ == nullptr && !named &&
               std::ranges::none_of(operands_, &operand::reachable) &&
               !default_stream_has_host_function();
    if (drained_) return;
    stream_ =
        given_ != nullptr ? given_ : &default_stream_for(operands_, named.value_or(current_device));
    const int device = named ? stream_->device() : device_for(operands_, stream_->device());
    capturing_ = stream_->capturing();
    if (capturing_) require_capturable(device);
    if (device == stream_->device()) return;
    on_other_device_ = create_stream(device, 0, true);
    stream_ = on_other_device_.get();
}

void submission::require_capturable(int device) const {
    if (stream_->is_default()) refuse_default_stream();
    if (std::ranges::any_of(operands_, &operand::plain))
        refuse_capture("plain host memory", "Use a pinned_span, or pin() the memory.");
    if (device != stream_->device())
        refuse_capture("memory on another device", "Use a stream on its device.");
}

void submission::abandon() noexcept {
    if (!std::exchange(queued_, false) || capturing_) return;
    if (!succeeds([&] { stream_->synchronize(); }))
        ignore_errors([&] { synchronize_device(stream_->device()); });
}

bool submission::may_wait() {
    if (capturing_) return false;
    if (given_ == nullptr || drained_) return true;
    return drained_ = stream_->idle(lacks_default_order());
}

void submission::drain() {
    if (!drained_) stream_->synchronize(lacks_default_order());
    drained_ = true;
}

void submission::run_to_end(const std::function<void(stream_handle)>& work) {
    Expects(drained_);
    // On the default stream, each step would wait for the latest kernels of other threads.
    const auto aside = stream_->is_default() ? ctx().streams[stream_->device()].lend() : nullptr;
    const auto restore = gsl::finally([this, own = stream_] { stream_ = own; });
    if (aside) stream_ = aside.get();
    queue_through(nullptr, std::cref(work));
}

void submission::wait_for_host_functions() {
    if (!drained_ && follows_host_function(*stream_)) drain();
}

void submission::note_uses() {
    // The host may soon wait for an owner that it can reach, and then must not wait for later work.
    const bool exact = given_->is_raw() || std::ranges::any_of(operands_, [](const operand* o) {
                           return o->owner != nullptr && !o->plain() && !o->on_device();
                       });
    sequence_number at = 0;
    for (const operand* o : operands_) {
        if (o->plain() || (o->owner == nullptr && !foreign_uses::needed_for(*given_))) continue;
        if (at == 0) at = exact ? given_->mark() : given_->now();
        o->owner != nullptr ? o->owner->uses.note(*given_, at)
                            : ctx().foreign->note(o->touched(), *given_, at);
    }
}

void submission::finish(const work_summary& summary, bool notes_uses) {
    if (given_ == nullptr) drain();
    if (!capturing_) notify(&observer::work_queued, *this, summary);
    if (!drained_ && !capturing_) {
        // A timed event is real work, so waiting for the stream then covers the default stream.
        if (lacks_default_order()) const native_event timed(stream_->handle(), true);
        if (on_other_device_) given_->order_after(*stream_, stream_->mark());
        if (notes_uses) note_uses();
    }
    finished_ = true;
}

void declare_use(const region& used, stream_state* given) {
    const shape rows = rows_of(used);
    const operand target = resolve(used, rows, "the view");
    if (target.at.address == nullptr) return;
    const std::array operands{&target};
    stream_state& stream = given != nullptr ? *given : default_stream_for(operands);
    const bool capturing = stream.capturing();
    if (capturing && stream.is_default())
        refuse_capture("a launch on the default stream", "Pass the capturing stream to on().");
    if (!capturing && used.writable && target.owner != nullptr)
        note_use_outside_graph(*target.owner);
    notify(&observer::declaring, target, rows, used.writable, stream);
    if (target.owner != nullptr) target.owner->uses.order_when_ready(stream);
    if (capturing) add_to_capture(target, stream);
    declare(target, stream, capturing ? stream.capture_id() : 0);
}

void end_declared_use(const region& used, stream_state* given) {
    const operand target = resolve(used, "the view");
    if (target.at.address == nullptr) return;
    const std::array operands{&target};
    stream_state& stream = given != nullptr ? *given : default_stream_for(operands);
    if (stream.capturing()) { // the user's own graph will be launched unseen
        const auto capture = ctx().captures->find(stream.capture_id());
        if (!capture || !capture->is_ferrys) return;
    }
    notify(&observer::declaration_ended, target, stream);
    if (target.owner == nullptr) return ctx().foreign->end_declaration(target.range(), stream);
    // Another view of the same owner may still be in use there.
    if (used.owner == nullptr &&
        target.range() != range_at(target.owner->data, target.owner->bytes)) {
        fail(errc::misuse, "this view is only a part of ", target.name("a span"),
             ", and a declaration covers the whole. Call done_on() on the owner.");
    }
    target.owner->uses.end_declaration(stream);
}

} // namespace ferry::inline FERRY_ABI::detail
