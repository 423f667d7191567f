#include "harness.hpp"

namespace {

template <class Span> void make_and_free(results& out, const driver_pool& pool, std::size_t size) {
    constexpr std::size_t times = 1000;
    const ferry::stream s;
    cudaStream_t raw = s;
    out.time(size_text(size),
             compare(
                 [&] {
                     for (std::size_t i = 0; i < times; ++i) Span(size, ferry::no_init, s);
                 },
                 [&] {
                     for (std::size_t i = 0; i < times; ++i)
                         cuda(cudaFreeAsync(pool.allocate(size, raw), raw));
                 },
                 0.3, [&] { s.synchronize(); }),
             times);
}

} // namespace

void alloc(results& out) { make_and_free<device_bytes>(out, driver_pool(), MiB); }
void alloc_pinned(results& out) {
    make_and_free<pinned_bytes>(out, driver_pool(cudaMemLocationTypeHostNuma), MiB);
}

void pin_cold(results& out) {
    out.time("1024 MiB, made and freed",
             compare([] { pinned_bytes(GiB, ferry::no_init); }, [] { raw_pinned(GiB); }));
}

void grow(results& out) {
    constexpr std::size_t before = 8 * GiB;
    constexpr std::size_t after = before + before / 4;
    ferry::device_span<std::byte, ferry::growable_allocator<std::byte>> ours(before, std::byte{1});
    raw_memory theirs = raw_device(before);
    const std::byte* const address = ours.data();
    const timing t =
        compare([&] { ours.resize(after, ferry::no_init); },
                [&] {
                    raw_memory larger = raw_device(after);
                    cuda(cudaMemcpy(larger.get(), theirs.get(), before, cudaMemcpyDeviceToDevice));
                    theirs = std::move(larger);
                },
                0.4,
                [&] {
                    expect(ours.data() == address && ours.read(before - 1) == std::byte{1},
                           "growth in place");
                    ours.resize(before);
                    ours.shrink_to_fit();
                });
    out.time("8 GiB by a quarter", t);
}
