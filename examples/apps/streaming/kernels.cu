#include "launch.hpp"

#include "kernels.hpp"

void scramble(ferry::device_view<std::uint32_t> words, int rounds, const ferry::stream& s) {
    launch(words.size(), s,
           [=] FERRY_HOST_DEVICE(std::size_t i) { words[i] = scrambled(words[i], rounds); });
}
