#pragma once

inline ferry::graph downloader(ferry::pinned_span<int>& out, const ferry::device_span<int>& d,
                               const ferry::stream& s) {
    return s.capture([&] { ferry::copy(out, d, s); });
}
