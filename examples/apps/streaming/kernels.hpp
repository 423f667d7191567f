#pragma once

/// Stands for real work on one word.
constexpr std::uint32_t scrambled(std::uint32_t word, int rounds) {
    for (int i = 0; i < rounds; ++i) word = (word ^ (word >> 15)) * 2654435761U + 1;
    return word;
}

void scramble(ferry::device_view<std::uint32_t> words, int rounds, const ferry::stream& s);
