#pragma once

/// Hands the memory of `d` over to `kept`, with no second block.
inline void keep(std::vector<ferry::device_span<int>>& kept, ferry::device_span<int>& d) {
    kept.push_back(d.clone());
}
