#pragma once

inline auto start_download(const ferry::device_span<int>& d, const ferry::stream& s) {
    ferry::pinned_span<int> result(d.size(), ferry::no_init, s);
    ferry::copy(result, d, s);
    return result;
}
