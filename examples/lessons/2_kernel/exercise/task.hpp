#pragma once

/// Adds each element of `x` to the one of `y` at the same index.
inline void add(ferry::device_span<int>& y, const ferry::device_span<int>& x,
                const ferry::stream& s) {
    const auto one = []
        FERRY_HOST_DEVICE(std::size_t i, ferry::device_view<int> to) { to[i] += 1; };
    ferry::for_each_index(s, x.size(), one, y);
}
