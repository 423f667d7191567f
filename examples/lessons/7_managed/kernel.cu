#include <ferry/ferry.hpp>

void negate_all(ferry::managed_span<int>& m, const ferry::stream& s) {
    const auto one = []
        FERRY_HOST_DEVICE(std::size_t i, ferry::device_view<int> v) { v[i] = -v[i]; };
    ferry::for_each_index(s, m.size(), one, m);
}
