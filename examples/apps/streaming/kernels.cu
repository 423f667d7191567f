#include <ferry/ferry.hpp>

#include "kernels.hpp"

void scramble(ferry::device_view<std::uint32_t> words, int rounds, const ferry::stream& s) {
    const auto one = [=] FERRY_HOST_DEVICE(std::size_t i, ferry::device_view<std::uint32_t> w) {
        w[i] = scrambled(w[i], rounds);
    };
    ferry::for_each_index(s, words.size(), one, words);
}
