#include <ferry/ferry.hpp>

ferry::device_span<int> make_in_library(const ferry::stream& s) {
    return ferry::to_device({1, 2, 3}, s);
}
