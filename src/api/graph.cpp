#include <ferry/graph.hpp>

#include "api/entry.hpp"
#include "streams/deferred_frees.hpp"
#include "transfer/graph.hpp"

namespace ferry::inline FERRY_ABI {

using namespace detail;

graph::graph(const stream& capturing, call_site site) {
    const entry in("capture", site);
    stream_state& state = home_of(capturing)->stream();
    if (!driver().capture) raise(failure::unsupported, "graphs");
    if (state.is_default())
        fail(errc::capture, "the default stream cannot capture. Make a ferry::stream.");
    if (state.capturing()) {
        const entry waiting("capture", site); // for another thread's
        state.enter_gate();
        if (state.capturing()) refuse_capture("a second capture", "Call the function directly.");
    }
    state_ = new graph_state(state);
}

void graph::end_capture(call_site site) {
    const entry in("capture", site);
    state_->end_capture(true);
}

graph::~graph() {
    if (state_ == nullptr) return;
    clean_up([state = state_] { graph_state::destroy(std::unique_ptr<graph_state>(state)); });
}

void graph::launch(stream_ref s, call_site site) const {
    const entry in("graph::launch", site);
    if (state_ == nullptr) fail(errc::misuse, "the graph is empty. Use stream::capture().");
    state_->launch(call_stream(s));
}

} // namespace ferry::inline FERRY_ABI
