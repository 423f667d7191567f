#include <ferry/thrust.hpp>

#include "thrust.hpp"

#include <thrust/reduce.h>
#include <thrust/sort.h>

void thrust_sort(int* values, std::size_t n, const ferry::stream& s, bool pooled) {
    pooled ? thrust::sort(ferry::thrust_policy(s), values, values + n)
           : thrust::sort(thrust::cuda::par.on(s), values, values + n);
}

int thrust_reduce(const int* values, std::size_t n, const ferry::stream& s, bool pooled) {
    return pooled ? thrust::reduce(ferry::thrust_policy(s), values, values + n)
                  : thrust::reduce(thrust::cuda::par.on(s), values, values + n);
}
