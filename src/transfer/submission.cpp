#include "transfer/submission.hpp"

#include "memory/foreign_uses.hpp"
#include "memory/index.hpp"
#include "runtime/driver.hpp"
#include "runtime/host_function.hpp"
#include "runtime/settings.hpp"
#include "runtime/streams.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

[[gnu::cold, gnu::noinline]] std::shared_ptr<native_event> timestamp(const timeline& line) {
    auto event = std::make_shared<native_event>(line.device(), true);
    event->record(line.handle());
    return event;
}

/// Rule 3: all that ferry queued on the operand's memory, or that was declared on it, under
/// whichever name.
void await_work_on(const operand& side) {
    if (side.owner != nullptr) side.owner->uses.await(use_scope::since_last_wait);
    journal::note(span_awaited{side.owner});
    if (side.owner == nullptr || side.plain()) foreign_uses::await(side.range());
    if (!index::has_lent()) [[likely]]
        return;
    std::vector<moment> unfinished;
    index::for_each_lent(side.range(), [&](const block& part) {
        std::ranges::copy(part.uses.outstanding(use_scope::since_last_wait),
                          std::back_inserter(unfinished));
        journal::note(span_awaited{&part});
    });
    come_after(unfinished, nullptr);
}

} // namespace

int device_for(std::span<const operand* const> operands, int preferred) {
    int device = current_device;
    for (const operand* o : operands) {
        if (!o->on_device() || (o->owner == nullptr && o->at.address == nullptr)) continue;
        if (o->at.device == preferred) return preferred;
        if (device == current_device) device = o->at.device;
    }
    return device == current_device ? preferred : device;
}

[[gnu::cold, gnu::noinline]] void rule_out_earlier_fault(timeline& line) {
    try {
        line.synchronize();
    } catch (const error& earlier) {
        throw error(earlier.code(), text(earlier.what(), " The failed work was queued before this "
                                                         "call, and not by ferry."));
    }
}

submission::submission(timeline* stream, std::span<const operand* const> operands)
    : stream_(stream), operands_(operands) {
    choose_line();
    if (line_ != nullptr) order();
}

void submission::choose_line() {
    if (stream_ != nullptr) {
        line_ = stream_;
    } else if (std::ranges::any_of(operands_, &operand::reachable) ||
               (driver_in_use() && host_functions_pending())) {
        // Of the default stream's work, only a host function can touch pageable memory.
        line_ = &default_stream(resolve_device(device_for(operands_, current_device)));
    } else {
        drained_ = true;
        return;
    }

    const int device = device_for(operands_, line_->device());
    capturing_ = line_->capturing();
    if (capturing_) [[unlikely]]
        require_capturable(device);
    if (device != line_->device()) [[unlikely]] {
        detour_ = create_stream({.device = device, .non_blocking = true});
        line_ = detour_.get();
    }
}

[[gnu::cold, gnu::noinline]] void submission::require_capturable(int device) const {
    if (line_->handle().native == nullptr) {
        refuse_capture("work on the default stream",
                       "Pass a stream, or capture on one that is non_blocking.");
    }
    if (std::ranges::any_of(operands_, &operand::plain)) {
        refuse_capture("plain host memory", "Use a pinned_span, or pin() the memory.");
    }
    if (device != line_->device())
        refuse_capture("memory on another device", "Use a stream on its device.");
}

void submission::order() {
    const settings& asked = current_settings();
    if (asked.sync && !capturing_) rule_out_earlier_fault(stream_ != nullptr ? *stream_ : *line_);
    if (detour_) [[unlikely]]
        detour_->order_after(*stream_, stream_->mark());
    for (const operand* o : operands_) {
        if (stream_ == nullptr) {
            if (o->reachable()) await_work_on(*o);
        } else if (o->owner != nullptr && o->owner->where() != space::host) {
            o->owner->uses.order_birth_before(*line_);
            if (capturing_) [[unlikely]]
                share_with_graph(*o->owner, *line_);
        }
    }
    if (stream_ == nullptr) journal::note(stream_awaited{line_->facts()});
    if (asked.profile && stream_ != nullptr && !capturing_) started_ = timestamp(*line_);
}

submission::~submission() {
    if (!finished_) abandon();
}

[[gnu::cold, gnu::noinline]] void submission::abandon() noexcept {
    if (!std::exchange(queued_, false) || capturing_) return;
    if (!quietly([&] { line_->synchronize(); })) quietly([&] { quiesce(line_->device()); });
}

bool submission::may_wait() {
    if (capturing_) return false;
    if (stream_ == nullptr || drained_) return true;
    return drained_ = line_->idle(lacks_default_order());
}

void submission::drain() {
    if (drained_) return;
    using enum timeline::wait_kind;
    line_->synchronize(lacks_default_order() ? and_default : plain);
    drained_ = true;
}

owned_block submission::take_scratch(std::size_t bytes) {
    return try_allocate_scratch(space::pinned, line_->device(), bytes);
}

void submission::await_host_functions() {
    // This stream may be ordered after a host function on any other, so all of them count.
    if (host_functions_pending()) drain();
}

void submission::announce(const operand& used, const shape& rows, bool writes,
                          std::string_view role) const {
    if (!journal::open() || capturing_ || used.pageable() || rows.width == 0) return;
    const stream_facts facts = stream_ != nullptr ? stream_->facts() : stream_facts{};
    journal::note(memory_used{stream_ != nullptr ? &facts : nullptr, used.owner, used.name(role),
                              used.at.address, rows, writes, false});
}

void submission::note_uses() {
    // The host may soon wait for an owner that it can reach, and then must not wait for later work.
    const bool exact = std::ranges::any_of(operands_, [](const operand* o) {
        return o->owner != nullptr && !o->plain() && !o->on_device();
    });
    ticket at = 0;
    for (const operand* o : operands_) {
        if (o->plain() || (o->owner == nullptr && !foreign_uses::needed_for(*stream_))) continue;
        if (at == 0) at = exact || stream_->is_raw() ? stream_->mark() : stream_->now();
        o->owner != nullptr ? o->owner->uses.note(*stream_, at)
                            : foreign_uses::note(o->range(), *stream_, at);
    }
}

void submission::finish(std::string_view kind, std::string_view route, std::size_t bytes) {
    if (stream_ == nullptr || (current_settings().sync && !capturing_)) drain();
    if (!drained_ && !capturing_) {
        // A timed event is real work, so waiting for the stream then covers the default stream.
        if (lacks_default_order()) timestamp(*line_);
        if (detour_) stream_->order_after(*detour_, detour_->mark());
        note_uses();
    }
    finished_ = true;
    if (!journal::open() || capturing_) return;
    const bool in_flight = started_ && !drained_;
    journal::note(work_done{kind, route, bytes, in_flight ? started_ : nullptr,
                            in_flight ? timestamp(*line_) : nullptr});
}

} // namespace ferry::detail
