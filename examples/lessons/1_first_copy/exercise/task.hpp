#pragma once

/// Gives the last two elements.
inline std::vector<int> last_two(const ferry::device_span<int>& d) {
    std::vector<int> result(2);
    ferry::copy(result, d);
    return result;
}
