#pragma once

/// Starts a download, and returns without waiting for it.
inline auto start_download(const ferry::device_span<int>& d, const ferry::stream& s) {
    std::vector<int> result(d.size());
    ferry::copy(result, d, s);
    return result;
}
