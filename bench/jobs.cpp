// The data movement of the three example applications at production sizes, without their kernels.

#include "baselines.hpp"

#include <array>

#include "harness.hpp"

/// One rebuild of a neighbour list for 131,072 atoms: positions and velocities go down to vectors,
/// then come back re-sorted, with their types and the new list.
void job_md(results& out) {
    constexpr std::size_t atoms = 131'072;
    constexpr std::size_t moving = 6;
    const ferry::stream s;
    std::vector<bytes> host;
    for (std::size_t i = 0; i < moving; ++i) host.push_back(noise(atoms * sizeof(double)));
    for (const std::size_t per_atom : {1, 1, 80})
        host.push_back(noise(atoms * per_atom * sizeof(int)));
    std::vector<device_bytes> gpu;
    for (const bytes& array : host) gpu.push_back(ferry::to_device(array, s));

    const auto job = [&](auto& arrays, const auto& download, const auto& upload) {
        return queued(1, s, [&, download, upload] {
            for (std::size_t i = 0; i < moving; ++i) download(arrays[i], gpu[i]);
            for (std::size_t i = 0; i < host.size(); ++i) upload(gpu[i], arrays[i]);
        });
    };
    const auto by_ferry = [&](auto& dst, auto& src) { ferry::copy(dst, src, s); };
    const auto by_cuda = [&](auto& dst, auto& src) {
        cuda(cudaMemcpyAsync(dst.data(), src.data(), src.size(), cudaMemcpyDefault, s));
    };
    const action ours = job(host, by_ferry, by_ferry);
    out.time("a list rebuild, beside cudaMemcpy", compare(ours, job(host, by_cuda, by_cuda)));
    out.time(
        "a list rebuild, beside Thrust",
        compare(ours,
                job(
                    host, [](auto& h, auto& d) { thrust_download(h.data(), d.data(), h.size()); },
                    [](auto& d, auto& h) { thrust_upload(d.data(), h.data(), h.size()); })));
    std::vector<pinned_bytes> locked;
    for (const bytes& array : host) ferry::copy(locked.emplace_back(array.size()), array);
    const action all_pinned = job(locked, by_cuda, by_cuda);
    out.time("a list rebuild, beside cudaMemcpy of pinned arrays", compare(ours, all_pinned));
    out.time("a list rebuild, both with pinned arrays",
             compare(job(locked, by_ferry, by_ferry), all_pinned));
    host.back() = noise(host.back().size());
    ours();
    expect_equal(gpu.back(), host.back(), "a neighbour list");
}

/// The six inner faces of a 256^3 block go to pinned memory, and six halos come back. The baseline
/// packs with one hand-written kernel each way, and makes one copy each way.
void job_halo(results& out) {
    constexpr int n = 258;
    constexpr int inner = n - 2;
    const ferry::stream s;
    const bytes raw = noise(sizeof(double) * n * n * n);
    auto ours = ferry::to_device(ferry::as_grid(
        std::span(reinterpret_cast<const double*>(raw.data()), raw.size() / sizeof(double)),
        {n, n, n}));
    auto theirs = ours.clone();
    ferry::pinned_grid<double, 3> faces({6, inner, inner});
    ferry::device_span<double> packed(faces.size());

    const auto each_face = [&](int depth, const auto& use) {
        const ferry::interval in{1, n - 1};
        for (const int side : {0, 1}) {
            const int at = side == 0 ? depth : n - 1 - depth;
            use(faces.slice(side, ferry::all, ferry::all), ours.slice(at, in, in));
            use(faces.slice(2 + side, ferry::all, ferry::all), ours.slice(in, at, in));
            use(faces.slice(4 + side, ferry::all, ferry::all), ours.slice(in, in, at));
        }
    };
    ferry::batch send;
    ferry::batch receive;
    each_face(1, [&](auto buffer, auto face) { send.add(buffer, face); });
    each_face(0, [&](auto buffer, auto face) { receive.add(face, buffer); });

    double* const host = faces.data();
    out.time("six faces out and in, beside hand-written kernels",
             compare(
                 [&] {
                     ferry::copy(send, s);
                     s.synchronize();
                     ferry::copy(receive, s);
                     s.synchronize();
                 },
                 [&] {
                     launch_faces(theirs.data(), packed.data(), n, true, s);
                     cuda(cudaMemcpyAsync(host, packed.data(), packed.size_bytes(),
                                          cudaMemcpyDefault, s));
                     cuda(cudaStreamSynchronize(s));
                     cuda(cudaMemcpyAsync(packed.data(), host, packed.size_bytes(),
                                          cudaMemcpyDefault, s));
                     launch_faces(theirs.data(), packed.data(), n, false, s);
                     cuda(cudaStreamSynchronize(s));
                 }));
    expect_equal(ours, theirs, "a halo exchange");
}

/// 256 MiB of plain memory, as of a mapped file, pass through the GPU in pieces of 16 MiB and come
/// back. The obvious way copies each piece directly. The hand-tuned one pins both ends first.
void job_streaming(results& out) {
    constexpr std::size_t piece = 16 * MiB;
    constexpr std::size_t pieces = 16;
    bytes input = noise(piece * pieces);
    bytes output(input.size());
    struct buffer {
        ferry::stream s;
        pinned_bytes host{piece};
        device_bytes gpu{piece};
    };
    std::array<buffer, 2> buffers;
    const auto part = [](auto& whole, std::size_t i) {
        return std::span(whole).subspan(i * piece, piece);
    };

    const action ours = [&] {
        for (std::size_t i = 0; i < pieces + 2; ++i) {
            buffer& b = buffers[i % 2];
            if (i >= 2) ferry::copy(part(output, i - 2), b.host, b.s);
            if (i >= pieces) continue;
            ferry::copy(b.host, part(input, i), b.s);
            ferry::copy(b.gpu, b.host, b.s);
            ferry::copy(b.host, b.gpu, b.s);
        }
    };
    ours();
    expect(input == output, "streaming");
    const action directly = [&] {
        for (std::size_t i = 0; i < pieces; ++i) {
            buffer& b = buffers[i % 2];
            cuda(cudaMemcpyAsync(b.gpu.data(), part(input, i).data(), piece, cudaMemcpyDefault,
                                 b.s));
            cuda(cudaMemcpyAsync(part(output, i).data(), b.gpu.data(), piece, cudaMemcpyDefault,
                                 b.s));
        }
        for (const buffer& b : buffers) cuda(cudaStreamSynchronize(b.s));
    };
    const action pinning = [&] {
        for (bytes* end : {&input, &output}) cuda(cudaHostRegister(end->data(), end->size(), 0));
        directly();
        for (bytes* end : {&input, &output}) cuda(cudaHostUnregister(end->data()));
    };
    out.rate("256 MiB there and back, beside cudaMemcpy", compare(ours, directly), input.size());
    out.rate("256 MiB there and back, beside cudaHostRegister", compare(ours, pinning),
             input.size());
}
