// This stands for code that knows nothing of ferry's owners, such as a library.
#include <ferry/ferry.hpp>

#ifdef __CUDACC__
__global__ void increment(int* counter) { ++*counter; }
#endif

void library_increment(int* counter, const ferry::stream& s) {
#ifdef __CUDACC__
    if (ferry::backend_name() == "cuda") return increment<<<1, 1, 0, s>>>(counter);
#endif
    s.enqueue([=] { ++*counter; }); // with no GPU
}
