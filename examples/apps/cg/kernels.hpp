#pragma once

// What main.cpp, which imports ferry, shares with kernels.cu, which includes it.

using vector = ferry::device_span<double>;

/// y = A x, where A has 2.01 on its diagonal and -1 beside it.
void multiply(vector& y, const vector& x, const ferry::stream& s);
/// result[0] = x . y, added up in the same order every time.
void dot(vector& result, const vector& x, const vector& y, const ferry::stream& s);
/// y = x + sign (above[0] / below[0]) z. The scalars stay on the device, so a graph can hold this.
void combine(vector& y, const vector& x, double sign, const vector& above, const vector& below,
             const vector& z, const ferry::stream& s);
