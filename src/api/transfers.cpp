// copy, fill, declarations, the hints, and batches.

#include "api/entry.hpp"
#include "streams/deferred_frees.hpp"
#include "transfer/batch/batch.hpp"

#include <ferry/batch.hpp>

namespace ferry::inline FERRY_ABI {
namespace detail {

void copy(copy_kind kind, const region& dst, const region& src, stream_ref s, call_site site) {
    const entry in("copy", site, entry::transfer);
    run_copy(kind, dst, src, call_stream(s));
}

void fill(const region& dst, const void* value, stream_ref s, call_site site) {
    const entry in("fill", site, entry::transfer);
    run_fill(dst, value, call_stream(s));
}

void run(const batch& copies, stream_ref s, call_site site) {
    const entry in("copy", site, entry::transfer);
    const call_stream stream(s);
    if (copies.state_ != nullptr) copies.state_->run(stream);
}

void declare(const region& used, const stream& s, call_site site) {
    const entry in("on", site);
    declare_use(used, state_of(s));
}

void end_declaration(const region& used, const stream& s, call_site site) {
    const entry in("done_on", site);
    end_declared_use(used, state_of(s));
}

void wait_for(const region& used, call_site site) {
    if (in_host_function()) return;
    const entry in("wait", site);
    driver();
    const operand target = resolve(used, "the view");
    if (target.bytes == 0) return;
    wait_for_work_on(target);
    if (target.owner != nullptr) return;
    // Work on a blocking stream is not noted for foreign memory, since this comes after it.
    stream_state& standard = default_stream(resolve_device(target.at.device));
    standard.wait(standard.now());
    notify(&observer::stream_awaited, standard);
}

void prefetch(const region& range, space to, stream_ref s, call_site site) {
    const entry in("prefetch", site);
    if (to != space::host && to != space::device)
        fail(errc::wrong_space, "managed pages can move to space::host or space::device, not to ",
             name_of(to), '.');
    const call_stream stream(s);
    const operand target = resolve(range, "the range");
    const std::array operands{&target};
    submission work(stream, operands);
    if (work.capturing()) refuse_capture("a prefetch", "Prefetch before launching the graph.");
    if (target.bytes != 0) driver().memory->prefetch(target.at, target.bytes, to, work.queueing());
    work.finish({"prefetch", name_of(to), target.bytes});
}

void advise(const region& range, advice hint, call_site site) {
    const entry in("advise", site);
    const operand target = resolve(range, "the range");
    if (target.bytes != 0) driver().memory->advise(target.at, target.bytes, hint);
}

} // namespace detail

batch::~batch() {
    if (state_ != nullptr) detail::clean_up([state = state_] { delete state; });
}

std::size_t batch::size() const noexcept { return state_ != nullptr ? state_->size() : 0; }

void batch::append(copy_kind kind, detail::region dst, detail::region src, call_site site) {
    const detail::entry in("batch::add", site);
    if (state_ == nullptr) state_ = new detail::batch_state;
    state_->add(kind, dst, src, site);
}

void batch::append(const detail::region& memory, const detail::file_range& part, bool reads_file,
                   call_site site) {
    const detail::entry in("batch::add", site);
    if (state_ == nullptr) state_ = new detail::batch_state;
    state_->add(memory, std::make_unique<detail::file_side>(part, memory, reads_file), site);
}

} // namespace ferry::inline FERRY_ABI
