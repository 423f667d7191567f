#pragma once

inline void keep(std::vector<ferry::device_span<int>>& kept, ferry::device_span<int>& d) {
    kept.push_back(std::move(d));
}
