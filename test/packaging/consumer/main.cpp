#include <vector>

#ifdef IMPORT
import ferry;
#else
#include <ferry/ferry.hpp>
#endif

ferry::device_span<int> make_in_library(const ferry::stream& s);

int main() {
    if (!ferry::gpu_available()) ferry::use_backend("cpu");
    const ferry::stream s;
    const auto d = make_in_library(s);
    const ferry::device_grid<int, 2> none({0, 3});
    std::vector<int> back(2);
    ferry::copy(back, d.last(2), s);
    // One ferry serves both the library and the program.
    const bool counted = ferry::stats(ferry::space::device).in_use == d.size_bytes();
    return back == std::vector{2, 3} && counted ? 0 : 1;
}
