#include <vector>

#include <thrust/device_vector.h>

thrust::device_vector<float> upload(const std::vector<float>& values) { return values; }
