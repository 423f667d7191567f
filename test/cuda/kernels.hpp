#pragma once

// Include ferry before this.

#ifndef __CUDACC__ // to any other compiler a kernel is an ordinary function
void saxpy(float a, ferry::device_view<const float> x, ferry::device_view<float> y);
/// Writes the grid's and the block's sizes, and touches that byte of shared memory.
void write_shape(unsigned* out, int last_shared);
/// Thread i writes `coefficients[i] + counter`.
void read_variables(ferry::device_view<float> out);
#endif

float (&coefficients_on_host())[4];
int& counter_on_host();

float doubled_half_pair(float value);
float doubled_bfloat_pair(float value);

void saxpy_with_chevrons(unsigned threads, ferry::device_view<float> y, ferry::native_stream s);
void negate_with_device_lambda(ferry::device_span<float>& values, const ferry::stream& s);
