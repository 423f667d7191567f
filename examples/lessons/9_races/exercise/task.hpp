#pragma once

/// Fills `d` on one stream, reads it on another, and then clears it on the first.
inline void relay(ferry::device_span<int>& d, ferry::pinned_span<int>& out,
                  const ferry::stream& producer, const ferry::stream& consumer) {
    ferry::fill(d, 7, producer);
    consumer.wait(producer);
    ferry::copy(out, d, consumer);
    ferry::fill(d, 0, producer);
}
