#include <ferry/ferry.hpp>

void double_all(ferry::device_span<int>& d, const ferry::stream& s) {
    const auto one = [] FERRY_HOST_DEVICE(std::size_t i, ferry::device_view<int> v) { v[i] *= 2; };
    ferry::for_each_index(s, d.size(), one, d);
}
