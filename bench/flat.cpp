// Flat copies and fills.

#include <array>
#include <cstdlib>

#include "harness.hpp"

namespace {

/// Times ferry's copy beside cudaMemcpyAsync between the same two memories, each until complete.
template <class Dst, class Src>
timing beside_driver(Dst& dst, const Src& src, const ferry::stream& s, double seconds) {
    void* const to = dst.data();
    const void* const from = src.data();
    const std::size_t size = src.size();
    // A copy into plain memory is complete on return.
    const action once = [&] { ferry::copy(dst, src, s); };
    const action ours = std::same_as<Dst, bytes> ? once : queued(1, s, once);
    const auto theirs = queued(1, s, [&, raw = s.native()] {
        cuda(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, raw));
    });
    const timing t = compare(ours, theirs, seconds);
    ferry::fill(dst, std::byte{0});
    ours();
    expect_equal(dst, src, "a copy of " + size_text(size));
    return t;
}

void plain_transfers(results& out, bool up) {
    const ferry::stream s;
    for (const std::size_t size : {1280 * KiB, 4 * MiB, 64 * MiB, 1024 * MiB}) {
        bytes plain = noise(size);
        device_bytes d = ferry::to_device(plain);
        const timing t = up ? beside_driver(d, plain, s, 0.6) : beside_driver(plain, d, s, 0.6);
        out.rate(size_text(size), t, size);
        if (size < 4 * MiB) continue;
        const raw_memory locked = raw_pinned(size);
        const action limit = queued(1, s, [&] {
            cuda(up ? cudaMemcpyAsync(d.data(), locked.get(), size, cudaMemcpyDefault, s)
                    : cudaMemcpyAsync(locked.get(), d.data(), size, cudaMemcpyDefault, s));
        });
        out.rate(size_text(size) + ", beside a copy of pinned memory",
                 {t.ferry, median_seconds(limit, 15)}, size);
    }
}

/// The time that the host spends in the call.
template <class Dst, class Src>
void queueing(results& out, const std::string& name, Dst&& dst, const Src& src,
              const ferry::stream& s, bool raw = false) {
    constexpr std::size_t calls = 100;
    void* const to = dst.data();
    const void* const from = src.data();
    cudaStream_t handle = s;
    const auto repeat = [](auto call) {
        return [call] {
            for (std::size_t i = 0; i < calls; ++i) call();
        };
    };
    out.time(
        "queueing " + name,
        compare(
            repeat([&] { raw ? ferry::copy(dst, src, handle) : ferry::copy(dst, src, s); }),
            repeat([&] { cuda(cudaMemcpyAsync(to, from, src.size(), cudaMemcpyDefault, handle)); }),
            0.15, [&] { cuda(cudaStreamSynchronize(handle)); }),
        calls);
}

/// With no stream, beside cudaMemcpy, which may return before an upload has arrived.
template <class Dst, class Src>
void blocking(results& out, const std::string& name, Dst& dst, const Src& src) {
    void* const to = dst.data();
    const void* const from = src.data();
    out.time("no stream, " + name,
             compare([&] { ferry::copy(dst, src); },
                     [&] { cuda(cudaMemcpy(to, from, src.size(), cudaMemcpyDefault)); }, 0.1));
}

template <std::size_t N> void fill_elements(results& out, const ferry::stream& s) {
    using element = std::array<std::uint32_t, N / 4>;
    const element value{0x01020304};
    ferry::device_span<element> d(GiB / N, ferry::no_init);
    const action ours = queued(1, s, [&] { ferry::fill(d, value, s); });
    out.rate("1024 MiB of " + size_text(N),
             compare(ours,
                     queued(1, s, [&] { cuda(cudaMemsetAsync(d.data(), 7, d.size_bytes(), s)); }),
                     0.2),
             d.size_bytes());
    expect(std::ranges::count(ferry::to_host(d), value) == std::ssize(d), "a fill");
}

} // namespace

void upload(results& out) { plain_transfers(out, true); }
void download(results& out) { plain_transfers(out, false); }

void to_host(results& out) {
    constexpr std::size_t size = 256 * MiB;
    const bytes plain = noise(size);
    const device_bytes d = ferry::to_device(plain);
    ferry::host_span<std::byte> ours;
    std::unique_ptr<void, void (*)(void*)> theirs(nullptr, std::free);
    out.rate("256 MiB into fresh memory",
             compare([&] { ours = ferry::to_host(d); },
                     [&] {
                         theirs.reset(std::malloc(size));
                         cuda(cudaMemcpy(theirs.get(), d.data(), size, cudaMemcpyDeviceToHost));
                     },
                     1, [&] { ours.reset(), theirs.reset(); }),
             size);
    expect(std::ranges::equal(ferry::to_host(d), plain), "to_host");
}

void host_copy(results& out) {
    constexpr std::size_t size = 256 * MiB;
    const bytes src = noise(size);
    bytes ours(size);
    bytes theirs(size);
    out.rate("256 MiB",
             compare([&] { ferry::copy(ours, src); },
                     [&] { std::memcpy(theirs.data(), src.data(), size); }),
             size);
    expect(ours == theirs, "host_copy");
}

void pinned(results& out) {
    const ferry::stream s;
    for (const std::size_t size : {MiB, 16 * MiB, 256 * MiB}) {
        device_bytes d = ferry::to_device(noise(size));
        pinned_bytes p(size);
        out.rate(size_text(size) + " down", beside_driver(p, d, s, 0.2), size);
        out.rate(size_text(size) + " up", beside_driver(d, p, s, 0.2), size);
    }
}

void device(results& out) {
    const ferry::stream s;
    for (const std::size_t size : {MiB, 2 * MiB + 4, 16 * MiB, 256 * MiB}) {
        const device_bytes src = ferry::to_device(noise(size));
        device_bytes dst(size);
        out.rate(size_text(size), beside_driver(dst, src, s, 0.2), size);
    }
}

void small(results& out) {
    const ferry::stream s;
    for (const std::size_t size : {std::size_t{8}, 4 * KiB, 128 * KiB, MiB}) {
        bytes plain = noise(size);
        device_bytes d = ferry::to_device(plain);
        device_bytes e(size);
        pinned_bytes p(size);
        pinned_bytes q(size);
        ferry::managed_span<std::byte> m(size);
        const auto kind = [&](const char* name, auto& dst, const auto& src) {
            out.time(size_text(size) + " " + name, beside_driver(dst, src, s, 0.1));
        };
        kind("plain to device", d, plain);
        kind("device to plain", plain, d);
        kind("device to pinned", p, d);
        kind("pinned to device", d, p);
        kind("device to device", e, d);
        kind("pinned to pinned", q, p);
        kind("device to managed", m, d);
        if (size != 4 * KiB) continue;
        queueing(out, "4 KiB plain to device", d, plain, s);
        queueing(out, "4 KiB pinned to device", d, p, s);
        queueing(out, "4 KiB device to pinned", p, d, s);
        queueing(out, "4 KiB device to device", e, d, s);
        queueing(out, "4 KiB pinned to device, views", d.view(), p.view(), s);
        queueing(out, "4 KiB pinned to device, raw stream", d, p, s, true);
        blocking(out, "4 KiB plain to device", d, plain);
        blocking(out, "4 KiB device to plain", plain, d);
        blocking(out, "4 KiB pinned to device", d, p);
    }
}

void fill(results& out) {
    const ferry::stream s;
    fill_elements<4>(out, s);
    fill_elements<8>(out, s);
    fill_elements<12>(out, s);
}
