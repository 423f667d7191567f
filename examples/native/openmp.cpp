// An OpenMP target region on ferry's memory. OpenMP has no streams, so a host function gives the
// region its place in the stream's order.

#include <ferry/ferry.hpp>

#include <cstdio>

int main() {
    const ferry::stream s;
    auto d = ferry::to_device({1, 2, 3, 4}, s);
    s.enqueue([view = d.on(s), number = s.device()] {
        int* const values = view.data();
        const std::size_t n = view.size();
#pragma omp target teams distribute parallel for device(number) is_device_ptr(values)
        for (std::size_t i = 0; i < n; ++i) values[i] *= values[i];
    });

    const int last = d.read(3); // waits for the region
    std::printf("4 squared is %d\n", last);
    return last == 16 ? 0 : 1;
}
