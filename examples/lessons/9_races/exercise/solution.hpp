#pragma once

inline void relay(ferry::device_span<int>& d, ferry::pinned_span<int>& out,
                  const ferry::stream& producer, const ferry::stream& consumer) {
    ferry::fill(d, 7, producer);
    consumer.wait(producer);
    ferry::copy(out, d, consumer);
    producer.wait(consumer); // a write must also come after earlier reads
    ferry::fill(d, 0, producer);
}
