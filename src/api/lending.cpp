#include <ferry/detail/storage.hpp>

#include "api/entry.hpp"
#include "memory/blocks.hpp"
#include "runtime/driver.hpp"
#include "runtime/streams.hpp"
#include "transfer/layout.hpp"
#include "transfer/operand.hpp"

namespace ferry::detail {
namespace {

class callback_lender final : public lender {
public:
    callback_lender(void* context, void (*give_back)(void*)) noexcept
        : context_(context), give_back_(give_back) {}

    void take_back(const block& /*memory*/) override { give_back_(context_); }

private:
    void* context_;
    void (*give_back_)(void*);
};

} // namespace

int export_memory(const region& whole, stream_ref consumer, call_site site) {
    const entry in("to_dlpack", site);
    if (whole.owner == nullptr || whole.where == space::host) return 0;
    const call_stream held(consumer);
    timeline* const line = held;
    if (line != nullptr && line->capturing())
        refuse_capture("an export", "Export before the capture.");
    come_after_uses(*whole.owner, line);
    whole.owner->seen_by_others = true;
    return whole.owner->device();
}

storage import_memory(const region& whole, void* context, void (*give_back)(void*), const stream& s,
                      call_site site) {
    const entry in("from_dlpack", site);
    const operand found = resolve(whole, "the tensor");
    const place start{found.at.address, whole.where, found.at.device};
    stream_cache* const home = found.plain() ? nullptr : home_of(s);
    timeline* line = home != nullptr ? &home->line() : nullptr;
    // Told of no stream, a producer orders the default one.
    if (line == nullptr && !found.plain()) line = &default_stream(resolve_device(start.device));

    owned_block memory = adopt_block(std::make_unique<callback_lender>(context, give_back), start,
                                     reach(rows_of(whole)), home);
    if (line != nullptr) memory->uses.born(*line, line->now());
    memory->seen_by_others = home == nullptr && !found.plain(); // as for a span with no stream
    return {memory.release(), 0, 1};
}

} // namespace ferry::detail
