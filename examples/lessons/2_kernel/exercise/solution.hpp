#pragma once

inline void add(ferry::device_span<int>& y, const ferry::device_span<int>& x,
                const ferry::stream& s) {
    const auto one = [] FERRY_HOST_DEVICE(std::size_t i, ferry::device_view<int> to,
                                          ferry::device_view<const int> from) { to[i] += from[i]; };
    ferry::for_each_index(s, x.size(), one, y, x);
}
