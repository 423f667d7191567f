#include "launch.hpp"

void launch_negate(ferry::device_view<int> values, const ferry::stream& s) {
    launch(values.size(), s, [=] FERRY_HOST_DEVICE(std::size_t i) { values[i] = -values[i]; });
}
