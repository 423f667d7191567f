// Streams a file through a kernel in pieces. With two buffers, the host reads one piece while the
// GPU works on the other. There are no events here: each pinned owner waits for its own copies.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <random>
#include <ranges>
#include <vector>

import ferry;

#include "kernels.hpp"

namespace {

using word = std::uint32_t;

constexpr std::size_t buffer_words = std::size_t{1} << 20;
constexpr std::size_t file_words = 32 * buffer_words + 12345;
constexpr std::size_t sample_step = 4099; // checking every word would outweigh the work

struct buffer {
    ferry::stream s;
    ferry::pinned_span<word> host{buffer_words, ferry::no_init, s};
    ferry::device_span<word> device{buffer_words, ferry::no_init, s};
    std::size_t filled = 0;
    std::size_t offset = 0; ///< In the file.
};

struct result {
    double milliseconds;
    std::vector<word> samples;
};

result stream_file(const ferry::file& file, std::size_t buffer_count, int rounds) {
    std::vector<buffer> buffers(buffer_count);
    std::vector<word> samples((file_words - 1) / sample_step + 1);
    const auto collect = [&](const buffer& b) {
        const std::size_t first = (sample_step - b.offset % sample_step) % sample_step;
        for (std::size_t i = first; i < b.filled; i += sample_step)
            samples[(b.offset + i) / sample_step] = b.host[i];
    };

    const auto start = std::chrono::steady_clock::now();
    for (std::size_t piece = 0; piece * buffer_words < file_words; ++piece) {
        buffer& b = buffers[piece % buffer_count];
        collect(b); // waits for this buffer's last download, and for nothing else
        b.offset = piece * buffer_words;
        b.filled = std::min(buffer_words, file_words - b.offset);
        ferry::copy(b.device.first(b.filled), file.as<word>(b.offset * sizeof(word), b.filled),
                    b.s);
        scramble(b.device.first(b.filled), rounds, b.s);
        ferry::copy(b.host.first(b.filled), b.device.first(b.filled), b.s);
    }
    std::ranges::for_each(buffers, collect);
    return {
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count(),
        samples};
}

ferry::file counting_file() {
    const auto path =
        std::filesystem::temp_directory_path() / std::to_string(std::random_device()());
    ferry::file file = ferry::file::create(path);
    std::filesystem::remove(path); // it lasts for as long as it is open
    ferry::device_span<word> words(file_words, ferry::no_init);
    ferry::transform(words, std::views::iota(word{0}, word{file_words}), std::identity());
    ferry::copy(file.as<word>(0, file_words), words);
    return file;
}

} // namespace

int main() {
    if (!ferry::gpu_available()) ferry::use_backend("cpu");
    const int rounds = ferry::backend_name() == "cuda" ? 500 : 1; // about as long as a read
    const ferry::file file = counting_file();

    stream_file(file, 2, rounds); // warms the file's cache and loads the kernel
    const result one = stream_file(file, 1, rounds);
    const result two = stream_file(file, 2, rounds);
    bool right = one.samples == two.samples;
    for (std::size_t i = 0; i < two.samples.size(); ++i) {
        right = right && two.samples[i] == scrambled(static_cast<word>(i * sample_step), rounds);
    }
    std::printf("128 MiB through buffers of 4 MiB: %.1f ms with one, %.1f ms with two.\n"
                "Overlap hid %.0f%% of the time. %s\n",
                one.milliseconds, two.milliseconds, 100 * (1 - two.milliseconds / one.milliseconds),
                right ? "The sampled results are right." : "WRONG RESULT");
    return right ? 0 : 1;
}
