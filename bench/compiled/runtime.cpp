#include <vector>

#include <cuda_runtime_api.h>

float* upload(const std::vector<float>& values) {
    void* memory = nullptr;
    cudaMalloc(&memory, values.size() * sizeof(float));
    cudaMemcpy(memory, values.data(), values.size() * sizeof(float), cudaMemcpyDefault);
    return static_cast<float*>(memory);
}
