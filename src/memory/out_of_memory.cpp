#include "memory/out_of_memory.hpp"

#include "base/os.hpp"
#include "memory/report.hpp"
#include "memory/upstream.hpp"
#include "runtime/settings.hpp"
#include "streams/deferred_frees.hpp"

#include <gsl/util>

namespace ferry::inline FERRY_ABI::detail {
namespace {

constexpr std::size_t spans_in_message = 5;

constinit thread_local bool in_handler = false;

/// Whether live spans alone leave no room, so that waiting for the device could not help.
bool is_hopeless(const memory_shortage& shortage) {
    // What a host function has dropped counts as live until its task has run.
    if (shortage.where != space::device || !ctx().deferred_frees->all_done()) return false;
    ctx().memory[shortage.device].per_stream.publish();
    return ctx().counters->in_use_on(shortage.device) + shortage.bytes >
           largest_allocation(space::device, shortage.device);
}

bool has_fallback() {
    const call* open = call::current();
    while (open != nullptr && !open->has_fallback) open = open->outer();
    return open != nullptr;
}

std::string largest_in(space where, int device) {
    const auto alike = [&](space theirs, int on) {
        return theirs == where && (where != space::device || on == device);
    };
    std::string list;
    for (const live_span& one : largest_spans(spans_in_message, alike)) {
        list += text(list.empty() ? " The largest spans: " : "; ", in_bytes{one.bytes}, ' ',
                     one.label.empty() ? "" : text(quoted{one.label}, ' '), made_at{one.made_at});
    }
    return list.empty() ? list : list + ". ferry::report() lists them all.";
}

} // namespace

void shortage_hook::set(std::shared_ptr<shortage_handler> handler) {
    std::unique_lock held(mutex_);
    handler_.swap(handler);
    held.unlock(); // the old one may own spans
}

bool shortage_hook::asks_again(const memory_shortage& shortage) {
    if (in_handler || ctx().forked) return false;
    std::unique_lock held(mutex_);
    const auto handler = handler_;
    held.unlock();
    in_handler = true;
    const auto leave = gsl::finally([] { in_handler = false; });
    return handler && handler->run(shortage);
}

std::size_t largest_allocation(space where, int device) {
    switch (where) {
    case space::device:
        return std::min(ctx().memory[device].capacity, ctx().settings->memory_limit.load());
    case space::pinned: return physical_memory();
    case space::managed: return physical_memory() + ctx().memory[device].capacity;
    default: return physical_memory() + swap_space();
    }
}

void reclaim_until(const memory_shortage& shortage, const std::function<bool()>& attempt) {
    if (has_fallback()) throw std::bad_alloc();
    while (shortage.bytes <= largest_allocation(shortage.where, shortage.device)) {
        if (!is_hopeless(shortage)) {
            trim_all();
            if (attempt()) return;
        }
        if (!ctx().shortage->asks_again(shortage)) break;
        if (attempt()) return; // which spares the wait for the device
    }
    throw_out_of_memory(shortage.where, shortage.device, shortage.bytes);
}

void throw_out_of_memory(space where, int device, std::size_t bytes) {
    const memory_stats now = current_stats(where);
    memory_counters& counters = *ctx().counters;
    const bool on_device = where == space::device;
    const std::size_t in_use = on_device ? counters.in_use_on(device) : now.in_use;
    const std::size_t held = std::max(on_device ? counters.charged(device) : now.reserved, in_use);
    const std::size_t limit = ctx().settings->memory_limit;
    throw out_of_memory(in_this_call(
        text("out of ", name_of(where), " memory", on_device ? text(" on device ", device) : "",
             ": asked for ", bytes, " bytes (", in_bytes{bytes}, "), with ", in_bytes{in_use},
             " in use and ", in_bytes{held - in_use}, " stranded or idle beside it, of ",
             on_device && held + bytes > limit
                 ? text("the ", in_bytes{limit}, " that memory_limit (FERRY_MEMORY_LIMIT) allows")
                 : text(in_bytes{largest_allocation(where, device)}),
             '.', largest_in(where, device))));
}

} // namespace ferry::inline FERRY_ABI::detail
