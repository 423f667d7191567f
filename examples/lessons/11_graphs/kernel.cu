#include <ferry/ferry.hpp>

/// One step of Newton's method for the square root of 2.
void improve(ferry::device_span<double>& guess, const ferry::stream& s) {
    const auto one = [] FERRY_HOST_DEVICE(std::size_t i, ferry::device_view<double> x) {
        x[i] = (x[i] + 2 / x[i]) / 2;
    };
    ferry::for_each_index(s, guess.size(), one, guess);
}
