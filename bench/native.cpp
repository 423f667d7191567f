// ferry-bench on the sycl and openmp back ends: flat copies beside the platform's own call.

#include "timing.hpp"

#include <ferry/ferry.hpp>

#ifdef FERRY_BACKEND_SYCL
#include <sycl/sycl.hpp>
#else
#include <omp.h>
#endif

namespace {

template <class Dst, class Src>
void measure(results& out, const char* kind, Dst& dst, const Src& src) {
    const ferry::stream s;
    void* const to = dst.data();
    const void* const from = src.data();
    const action native = [&] {
#ifdef FERRY_BACKEND_SYCL
        s.native()->memcpy(to, from, src.size()).wait();
#else
        const auto device = [&](bool on_device) {
            return on_device ? s.device() : omp_get_initial_device();
        };
        omp_target_memcpy(to, from, src.size(), 0, 0, device(ferry::device_memory<Dst>),
                          device(ferry::device_memory<Src>));
#endif
    };
    const action on_stream = [&] {
        ferry::copy(dst, src, s);
        s.synchronize();
    };
    const std::string name = size_text(src.size()) + " " + kind;
    const double seconds = src.size() > 64 * MiB ? 1.5 : 0.2; // for fifty runs of each, or more
    out.rate(name, compare(on_stream, native, seconds), src.size());
    out.rate(name + ", no stream", compare([&] { ferry::copy(dst, src); }, native, seconds),
             src.size());
    ferry::fill(dst, std::byte{0});
    on_stream();
    expect(std::ranges::equal(ferry::to_host(dst), ferry::to_host(src)), name);
}

} // namespace

int main(int argc, char** argv) {
    results out(argc > 1 && std::string(argv[1]) == "--json");
    out.begin_row("native");
    for (const std::size_t size : {MiB, 16 * MiB, 256 * MiB}) {
        bytes plain = noise(size);
        ferry::device_span<std::byte> d(size);
        ferry::device_span<std::byte> e(size);
        ferry::pinned_span<std::byte> p(size);
        measure(out, "plain to device", d, plain);
        measure(out, "device to plain", plain, d);
        measure(out, "device to pinned", p, d);
        measure(out, "pinned to device", d, p);
        measure(out, "device to device", e, d);
    }
    out.finish();
}
