#pragma once

#include "memory/capture.hpp"
#include "transfer/submission.hpp"

#include <deque>

namespace ferry::inline FERRY_ABI::detail {

/// What a `ferry::graph` points to, from the beginning of its capture.
class graph_state {
public:
    /// Begins the capture.
    explicit graph_state(stream_state& stream);
    graph_state(graph_state&&) = delete;
    /// Its capture has ended, and its launches are done.
    ~graph_state();

    /// If it throws, the graph is only fit to be destroyed.
    void end_capture(bool keep);
    /// Several threads may launch one graph at once.
    void launch(stream_state* stream);

    /// Ends an open capture, and destroys the graph once its launches are done. Never waits.
    static void destroy(std::unique_ptr<graph_state> graph);

private:
    void list_operands();

    bool capturing_ = true;
    graph_handle handle_;
    owned_block launches_; ///< It has no memory. Every launch counts as a use of it.
    std::shared_ptr<capture_state> capture_;
    std::deque<operand> touched_;
    std::vector<const operand*> operands_;
};

} // namespace ferry::inline FERRY_ABI::detail
