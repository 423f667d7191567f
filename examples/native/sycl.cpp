// A SYCL kernel on ferry's memory: on ferry's queue, and then on the user's own.

#include <ferry/ferry.hpp>
#include <sycl/sycl.hpp>

#include <cstdio>

namespace {

void square(ferry::device_view<int> values, sycl::queue& q) {
    q.parallel_for(values.size(), [=](sycl::id<1> i) { values[i[0]] *= values[i[0]]; });
}

} // namespace

int main() {
    const ferry::stream s;
    auto d = ferry::to_device({1, 2, 3, 4}, s);
    square(d.on(s), *s.native());

    sycl::queue mine(s.native()->get_device(), sycl::property::queue::in_order());
    const auto borrowed = ferry::stream::borrow(&mine);
    borrowed.wait(s);
    square(d.on(borrowed), mine);

    const int last = d.read(3); // waits for both kernels
    std::printf("4 squared twice is %d\n", last);
    return last == 256 && d.read(1, &mine) == 16 ? 0 : 1;
}
