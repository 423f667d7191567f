#include <cuda.h>

#include "harness.hpp"
#include "thrust.hpp"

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

template <class Function> auto from_driver(const char* name) {
    void* found = nullptr;
    cuda(cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault, nullptr));
    return [name, found](auto... arguments) {
        expect(reinterpret_cast<Function*>(found)(arguments...) == CUDA_SUCCESS, name);
    };
}
#define DRIVER(name) from_driver<decltype(name)>(#name)

/// Growth by hand, in a range of addresses that stays reserved.
action map_and_unmap(std::size_t size) {
    CUdeviceptr start = 0;
    DRIVER(cuMemAddressReserve)(&start, size, 0, 0, 0);
    return [=, create = DRIVER(cuMemCreate), map = DRIVER(cuMemMap), allow = DRIVER(cuMemSetAccess),
            unmap = DRIVER(cuMemUnmap), release = DRIVER(cuMemRelease)] {
        CUmemAllocationProp kind{};
        kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
        kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
        const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
        CUmemGenericAllocationHandle memory = 0;
        create(&memory, size, &kind, 0);
        map(start, size, 0, memory, 0);
        allow(start, size, &access, 1);
        unmap(start, size);
        release(memory);
    };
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
    ferry::device_span<std::byte, ferry::growable_allocator<std::byte>> growing(before,
                                                                                std::byte{1});
    const std::byte* const address = growing.data();
    const action ours = [&] {
        growing.resize(after, ferry::no_init);
        growing.resize(before);
        growing.shrink_to_fit();
    };
    raw_memory theirs = raw_device(before);
    out.time("8 GiB by a quarter, beside a copy to a larger block", compare(ours, [&] {
                 raw_memory larger = raw_device(after);
                 cuda(cudaMemcpy(larger.get(), theirs.get(), before, cudaMemcpyDeviceToDevice));
                 theirs = std::move(larger);
             }));
    out.time("8 GiB by a quarter and back, beside cuMemMap",
             compare(ours, map_and_unmap(after - before)));
    expect(growing.data() == address && growing.read(before - 1) == std::byte{1},
           "growth in place");
}

void thrust_calls(results& out) {
    const ferry::stream s;
    std::vector<int> values(1'000'000);
    std::ranges::generate(
        values, [random = std::mt19937(traces.seed)]() mutable { return random() % 1000; });
    const auto shuffled = ferry::to_device(values);
    auto d = shuffled.clone();
    int* const p = d.on(s).data();
    const auto sum = [&](bool pooled) { return thrust_reduce(p, d.size(), s, pooled); };
    const auto sort = [&](bool pooled) { thrust_sort(p, d.size(), s, pooled); };
    out.time("sort of a million ints", compare([&] { sort(true); }, [&] { sort(false); }, 0.4,
                                               [&] { ferry::copy(d, shuffled); }));
    out.time("reduce of a million ints", compare([&] { sum(true); }, [&] { sum(false); }));
    sort(true);
    std::ranges::sort(values);
    expect_equal(d, values, "the sort");
    expect(sum(true) == sum(false), "the sum");
}
