#include "batches.hpp"

void batch(results& out) {
    constexpr std::size_t size = 256;
    constexpr std::size_t spacing = 2 * size; // so that no two copies could be merged
    for (const std::size_t count : {100, 10'000}) {
        std::vector<part> parts;
        for (std::size_t i = 0; i < count; ++i) parts.push_back({i * spacing, i * spacing, size});
        std::ranges::shuffle(parts, std::mt19937(1));
        bytes values = noise(count * spacing);
        std::span plain(values);
        device_bytes on_device = ferry::to_device(plain);
        pinned_bytes locked(plain.size());
        ferry::copy(locked, plain);
        device_bytes dst(plain.size());
        for (const bool once : {false, true}) {
            const std::string name = std::to_string(count) + " x 256 B" +
                                     (once ? ", built and run once," : "") + " from ";
            out.time(name + "plain", beside_best_batch(dst, plain, parts, once, !once, 0.1));
            out.time(name + "pinned", beside_best_batch(dst, locked, parts, once, !once, 0.1));
            out.time(name + "device", beside_best_batch(dst, on_device, parts, once, !once, 0.1));
        }
    }
}
