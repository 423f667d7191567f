#include <vector>

#include <ferry/ferry.hpp>

ferry::device_span<float> upload(const std::vector<float>& values) {
    return ferry::to_device(values);
}
