// Uploads a large std::vector, runs a kernel on it, downloads it, and checks the result.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <string>
#include <vector>

import ferry;

// In kernels.cu.
void add_one(ferry::device_span<int>& values, const ferry::stream& s);
void plain_cuda_memcpy(void* dst, const void* src, std::size_t bytes);

namespace {

/// The median of five runs, after one to warm up.
template <class Work> double gigabytes_per_second(std::size_t bytes, const Work& work) {
    work();
    std::vector<double> seconds(5);
    for (double& time : seconds) {
        const auto start = std::chrono::steady_clock::now();
        work();
        time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    std::ranges::sort(seconds);
    return static_cast<double>(bytes) / seconds[2] / 1e9;
}

template <class Dst, class Src> void time_copy(const char* name, Dst& dst, const Src& src) {
    const std::size_t bytes = src.size() * sizeof(int);
    const double ours = gigabytes_per_second(bytes, [&] { ferry::copy(dst, src); });
    std::printf("  %-9s ferry %5.1f GB/s", name, ours);
    if (ferry::backend_name() == "cuda") {
        const double theirs =
            gigabytes_per_second(bytes, [&] { plain_cuda_memcpy(dst.data(), src.data(), bytes); });
        std::printf("   cudaMemcpy %5.1f GB/s   %4.1fx", theirs, ours / theirs);
    }
    std::puts("");
}

} // namespace

int main() try {
    if (!ferry::gpu_available()) ferry::use_backend("cpu");
    const std::string backend(ferry::backend_name());
    std::printf("ferry is on the %s back end%s.\n\n", backend.c_str(),
                backend == "cpu" ? ", which emulates a GPU on threads" : "");

    std::vector<int> values(std::size_t{64} << 20);
    std::iota(values.begin(), values.end(), 0);

    const ferry::stream s;
    auto on_device = ferry::to_device(values, s);
    add_one(on_device, s);
    ferry::copy(values, on_device, s);

    int expected = 0;
    const bool right = std::ranges::all_of(values, [&](int value) { return value == ++expected; });
    std::printf(
        "Uploaded a std::vector of 256 MiB, added 1 in a kernel, and downloaded it:\n  %s\n\n",
        right ? "all 67108864 elements are right" : "WRONG RESULT");

    std::puts("Copies of that vector:");
    time_copy("upload", on_device, values);
    time_copy("download", values, on_device);
    return right ? 0 : 1;
} catch (const std::exception& e) {
    (void)std::fprintf(stderr, "%s\n", e.what());
    return 1;
}
