#include <ferry/ferry.hpp>

#include "kernels.hpp"

using in = ferry::device_view<const double>;
using out = ferry::device_view<double>;

void multiply(vector& y, const vector& x, const ferry::stream& s) {
    const auto row = [] FERRY_HOST_DEVICE(std::size_t i, out result, in v) {
        result[i] = 2.01 * v[i] - (i > 0 ? v[i - 1] : 0) - (i + 1 < v.size() ? v[i + 1] : 0);
    };
    ferry::for_each_index(s, y.size(), row, y, x);
}

void dot(vector& result, const vector& x, const vector& y, const ferry::stream& s) {
    const auto add_strided = [] FERRY_HOST_DEVICE(std::size_t i, out sums, in a, in b) {
        double sum = 0;
        for (std::size_t k = i; k < a.size(); k += sums.size()) sum += a[k] * b[k];
        sums[i] = sum;
    };
    const auto add_all = [] FERRY_HOST_DEVICE(std::size_t /*i*/, out total, in sums) {
        double sum = 0;
        for (const double part : sums) sum += part;
        total[0] = sum;
    };
    vector partial(128, ferry::no_init, s); // in a capture, the graph keeps this memory
    ferry::for_each_index(s, partial.size(), add_strided, partial, x, y);
    ferry::for_each_index(s, 1, add_all, result, std::as_const(partial));
}

void combine(vector& y, const vector& x, double sign, const vector& above, const vector& below,
             const vector& z, const ferry::stream& s) {
    const auto one = [sign] FERRY_HOST_DEVICE(std::size_t i, out result, in a, in p, in q, in b) {
        result[i] = a[i] + sign * p[0] / q[0] * b[i];
    };
    ferry::for_each_index(s, y.size(), one, y, x, above, below, z);
}
