#pragma once

inline std::vector<int> last_two(const ferry::device_span<int>& d) {
    std::vector<int> result(2);
    ferry::copy(result, d.last(2));
    return result;
}
