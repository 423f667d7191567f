#pragma once

// The rows `launch` and `kernel` time these. Include ferry before this.

#ifndef __CUDACC__ // to any other compiler a kernel is an ordinary function
void add(ferry::device_view<float> sum, ferry::device_view<const float> a,
         ferry::device_view<const float> b);
#endif
void add_with_chevrons(ferry::device_view<float> sum, ferry::device_view<const float> a,
                       ferry::device_view<const float> b, ferry::native_stream s);

using matrix = ferry::device_grid<float, 2>;

// A thread for each element of the product of two square matrices, whose side is a multiple of 16.
void multiply_pointers(matrix& c, const matrix& a, const matrix& b, const ferry::stream& s);
void multiply_views(matrix& c, const matrix& a, const matrix& b, const ferry::stream& s);
void multiply_checked_views(matrix& c, const matrix& a, const matrix& b, const ferry::stream& s);
