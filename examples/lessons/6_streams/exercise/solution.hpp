#pragma once

inline void fill_both(ferry::device_span<int>& a, ferry::device_span<int>& b,
                      const ferry::stream& slow, [[maybe_unused]] const ferry::stream& idle) {
    ferry::fill(a, 1, slow);
    ferry::fill(b, 2, idle);
}
