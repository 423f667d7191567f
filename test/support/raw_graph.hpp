#pragma once

// Include ferry before this.

/// A graph that the user captures and launches without ferry's knowledge. On cuda the capture is in
/// the strictest mode. It must stay valid.
class raw_graph {
public:
    raw_graph(ferry::stream_ref s, const std::function<void()>& work);
    raw_graph(raw_graph&&) = delete;
    ~raw_graph();

    void launch(ferry::stream_ref s) const;

private:
    void* runnable_;
};
