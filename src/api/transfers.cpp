// copy, fill, on, the hints, and batches.

#include "api/entry.hpp"
#include "transfer/batch_state.hpp"
#include "transfer/copy.hpp"
#include "transfer/declare.hpp"
#include "transfer/fill.hpp"
#include "transfer/hints.hpp"

#include <ferry/batch.hpp>

namespace ferry::inline FERRY_ABI {
namespace detail {

void copy(copy_kind kind, const region& dst, const region& src, stream_ref s, call_site site) {
    const entry in("copy", site);
    const call_stream line(s);
    run_copy(lower(kind, dst, src), line);
}

void fill(const region& dst, const void* value, stream_ref s, call_site site) {
    const entry in("fill", site);
    run_fill(dst, value, call_stream(s));
}

void declare(const region& used, const stream& s, call_site site) {
    const entry in("on", site);
    run_declare(used, line_of(s));
}

void prefetch(const region& range, space to, stream_ref s, call_site site) {
    const entry in("prefetch", site);
    run_prefetch(range, to, call_stream(s));
}

void advise(const region& range, advice hint, call_site site) {
    const entry in("advise", site);
    run_advise(range, hint);
}

void run(const batch& copies, stream_ref s, call_site site) {
    const entry in("copy", site);
    const call_stream line(s);
    if (copies.state_ != nullptr) copies.state_->run(line);
}

} // namespace detail

batch::~batch() { delete state_; }

std::size_t batch::size() const noexcept { return state_ != nullptr ? state_->size() : 0; }

void batch::append(copy_kind kind, const detail::region& dst, const detail::region& src,
                   call_site site) {
    const detail::entry in("batch::add", site);
    if (state_ == nullptr) state_ = new detail::batch_state;
    state_->add(lower(kind, dst, src), site);
}

} // namespace ferry::inline FERRY_ABI
