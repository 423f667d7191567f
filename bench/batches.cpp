#include "batches.hpp"

namespace {

/// Each entry's bounds meet every other's, which planning must not pay for by the pair.
void interleaved(results& out) {
    constexpr std::size_t rows = 64;
    constexpr std::size_t columns = 8000;
    const ferry::stream s;
    const device_bytes values = ferry::to_device(noise(rows * columns));
    const auto src = ferry::as_grid(values, {rows, columns});
    ferry::device_grid<std::byte, 2> dst({rows, columns});
    const action ours = queued(1, s, [&] {
        ferry::batch b;
        for (std::size_t j = 0; j < columns; ++j)
            b.add(dst.slice(ferry::all, j), src.slice(ferry::all, j));
        ferry::copy(b, s);
    });
    ours();
    expect_equal(dst, src, "columns");
    const action theirs = queued(1, s, [&] {
        for (std::size_t j = 0; j < columns; ++j)
            cuda(cudaMemcpy2DAsync(dst.data() + j, columns, values.data() + j, columns, 1, rows,
                                   cudaMemcpyDefault, s));
    });
    out.time("8000 columns of a grid, built and run once", compare(ours, theirs));
}

} // namespace

void batch(results& out) {
    constexpr std::size_t size = 256;
    constexpr std::size_t spacing = 2 * size; // so that no two copies could be merged
    for (const std::size_t count : {100, 10'000}) {
        std::vector<part> parts;
        for (std::size_t i = 0; i < count; ++i) parts.push_back({i * spacing, i * spacing, size});
        std::ranges::shuffle(parts, std::mt19937(1));
        bytes values = noise(count * spacing);
        ferry::host_view<std::byte> plain(values);
        device_bytes on_device = ferry::to_device(plain);
        pinned_bytes locked(plain.size());
        ferry::copy(locked, plain);
        device_bytes dst(plain.size());
        for (const bool once : {false, true}) {
            const std::string name = std::to_string(count) + " x 256 B" +
                                     (once ? ", built and run once," : "") + " from ";
            out.time(name + "plain", beside_best_batch(dst, plain, parts, once, true, 0.1));
            out.time(name + "pinned", beside_best_batch(dst, locked, parts, once, true, 0.1));
            out.time(name + "device", beside_best_batch(dst, on_device, parts, once, true, 0.1));
        }
    }
    interleaved(out);
}
