// Strided copies. Those on the device alone are queued ten at a time, so that the wait for the
// stream does not hide them.

#include "baselines.hpp"

#include "harness.hpp"

namespace {

using ferry::all;

template <class T> auto as(const bytes& raw) {
    return std::span(reinterpret_cast<const T*>(raw.data()), raw.size() / sizeof(T));
}

/// Times a copy between two 2D views beside cudaMemcpy2DAsync.
template <class Dst, class Src>
void beside_2d(results& out, const std::string& name, Dst dst, Src src, std::size_t times = 1) {
    const ferry::stream s;
    const action ours = queued(times, s, [&] { ferry::copy(dst, src, s); });
    out.time(name,
             compare(ours,
                     queued(times, s,
                            [&] {
                                cuda(cudaMemcpy2DAsync(dst.data(), dst.stride(0), src.data(),
                                                       src.stride(0), src.extent(1), src.extent(0),
                                                       cudaMemcpyDefault, s));
                            }),
                     0.3),
             times);
    ferry::fill(dst, std::byte{0});
    ours();
    expect_equal(dst, src, name);
}

void rows_of(results& out, std::size_t width, std::size_t rows, bool on_device_too) {
    constexpr std::size_t pitch = 2048;
    const bytes plain = noise(rows * pitch);
    device_bytes wide = ferry::to_device(plain);
    device_bytes narrow(rows * width);
    pinned_bytes locked(rows * width);
    const auto strided = [&](auto& memory) {
        return ferry::as_grid(memory, {rows, width}, ferry::pitch_bytes{pitch});
    };
    const auto dense = [&](auto& memory) { return ferry::as_grid(memory, {rows, width}); };
    beside_2d(out, "strided device to pinned", dense(locked), strided(wide));
    beside_2d(out, "pinned to strided device", strided(wide), dense(locked));
    beside_2d(out, "strided plain to device", dense(narrow), strided(plain));
    if (on_device_too) beside_2d(out, "strided device to device", dense(narrow), strided(wide), 10);
}

} // namespace

void column(results& out) { rows_of(out, 8, 262'144, false); }
void wide_rows(results& out) { rows_of(out, KiB, 65'536, true); }

void face(results& out) {
    constexpr std::size_t n = 500;
    const ferry::stream s;
    const bytes raw = noise(n * n * n * sizeof(double));
    const auto host = ferry::as_grid(as<double>(raw), {n, n, n});
    auto u = ferry::to_device(host);
    ferry::device_grid<double, 2> ours({n, n});
    ferry::device_grid<double, 2> theirs({n, n});
    cudaMemcpy3DParms job{};
    job.srcPtr = {u.data() + 1, n * sizeof(double), n, n};
    job.dstPtr = {theirs.data(), sizeof(double), 1, n};
    job.extent = {sizeof(double), n, n};
    job.kind = cudaMemcpyDeviceToDevice;
    const action by_ferry = queued(10, s, [&] { ferry::copy(ours, u.slice(all, all, 1), s); });
    out.time("x face of 500^3 doubles, beside cudaMemcpy3D",
             compare(by_ferry, queued(10, s, [&] { cuda(cudaMemcpy3DAsync(&job, s)); }), 0.2), 10);
    const auto by_hand = [&] { launch_gather(theirs.data(), u.data() + 1, n * n, n, s); };
    out.time("x face of 500^3 doubles, beside a hand-written kernel",
             compare(by_ferry, queued(10, s, by_hand), 0.2), 10);
    expect_equal(ours, theirs, "a face");
}

void transpose(results& out) {
    constexpr std::size_t n = 8192;
    const ferry::stream s;
    const bytes raw = noise(n * n * sizeof(float));
    const auto host = ferry::as_grid(as<float>(raw), {n, n});
    const auto a = ferry::to_device(host);
    ferry::device_grid<float, 2> b({n, n});
    out.rate("8192^2 floats, beside a flat copy",
             compare(queued(10, s, [&] { ferry::copy(b, a.transposed(), s); }),
                     queued(10, s,
                            [&] {
                                cuda(cudaMemcpyAsync(b.data(), a.data(), raw.size(),
                                                     cudaMemcpyDefault, s));
                            }),
                     0.2),
             10 * raw.size());
    expect_equal(b, host.transposed(), "a transpose");
}
