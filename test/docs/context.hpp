#pragma once

// What the manual's snippets take for granted.

#include <cuda_runtime_api.h>

#include <cstdio>
#include <string>
#include <vector>

#ifdef __CUDACC__
__global__ void kernel(int* values, int n);
extern cudaStream_t stream;
#else
import ferry;

extern std::size_t n, blocks, nx, ny, nz;
extern std::vector<float> v;
extern ferry::device_span<float> d;
extern ferry::stream s, other;
void scale(ferry::device_view<float> values);
void send_and_receive(const double* out, double* in, std::size_t count);
void library_call(float* values, cudaStream_t on);
#endif
