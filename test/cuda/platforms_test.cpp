// What is particular to the machines that the altered driver stands in for. Each case runs in a
// process of its own, with its driver.

#include <cuda_runtime_api.h>

#include "platforms/altered_driver.hpp"

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("cuda" * doctest::skip(!on_cuda() || FERRY_IS_SHARED));

TEST_CASE("a driver that is too old is refused with both versions" *
          doctest::test_suite("process") * doctest::skip(FERRY_IS_SHARED)) {
    if (!in_own_process({"FERRY_TEST_DRIVER=too-old", "FERRY_BACKEND=cuda"})) return;
    CHECK_REFUSED(no_device, "it is for CUDA 12.2, and this build of ferry needs one for 1",
                  ferry::stream());
}

TEST_CASE("a driver with no batch of copies still takes a batch") {
    if (!in_own_process({"FERRY_TEST_DRIVER=old"})) return;
    faults::install();
    const ferry::stream s;
    const ferry::pinned_span<int> source(100, 3);
    ferry::pinned_span<int> back(100);
    ferry::device_span<int> d(100, s);
    ferry::copy(ferry::batch().add(d.first(50), source.first(50)).add(d.last(50), source.last(50)),
                s);
    ferry::copy(back, source, s);
    CHECK(contents(d) == contents(back));
    CHECK(faults::calls("copy_list") == 0);
}

TEST_CASE("no kernel gets the host's address of pages that the device sees elsewhere") {
    if (!in_own_process({"FERRY_TEST_DRIVER=moving"})) return;
    faults::install();
    std::vector<int> values = counting(MiB);
    CHECK_REFUSED(backend, "at another address", ferry::pin(values));
    const std::size_t allocations = faults::calls("allocate");
    const ferry::pinned_span<int> large(4 * MiB);
    CHECK(faults::calls("allocate") == allocations + 1); // the driver's own

    REQUIRE(cudaHostRegister(values.data(), 4 * MiB, cudaHostRegisterDefault) == cudaSuccess);
    pretend_registered_elsewhere(values.data(), 4 * MiB);
    CHECK_REFUSED(wrong_space, "", ferry::as_pinned(values));
    const ferry::stream s = free_stream();
    ferry::device_span<int> d(100, s);
    hold held(s);
    held.release_soon();
    ferry::copy(d, std::span(values).first(100), s); // which the driver would read later
    values[0] = -1;
    CHECK(contents(d) == counting(100));
    CHECK(cudaHostUnregister(values.data()) == cudaSuccess);
}

TEST_CASE("a GPU that reaches pageable memory gets a long copy unstaged") {
    if (!in_own_process({"FERRY_TEST_DRIVER=coherent"})) return;
    faults::install();
    const std::vector<int> values = counting(8 * MiB);
    const auto d = ferry::to_device(values);
    CHECK(contents(d) == values);
    CHECK(faults::calls("copy") == 2);
    CHECK(reserved(ferry::space::pinned) == 0);
}

TEST_CASE("a peer gets access to pools and growable spans, and a copy enables it for the rest") {
    if (!in_own_process({"FERRY_TEST_DRIVER=two"})) return;
    using growable = ferry::device_span<int, ferry::growable_allocator<int>>;
    const ferry::stream first = free_stream(0);
    const growable early(100, 1, first);
    CHECK(grants_by("cuMemPoolSetAccess") == 0);
    CHECK(grants_by("cuMemSetAccess") == 1);
    const ferry::stream second = free_stream(1);
    CHECK(grants_by("cuMemPoolSetAccess") == 4);
    CHECK(grants_by("cuMemSetAccess") == 2);
    growable late(100, second);
    CHECK(grants_by("cuMemSetAccess") == 4);
    CHECK(grants_by("cuCtxEnablePeerAccess") == 0);
    for (int i = 0; i < 2; ++i) ferry::copy(late, early);
    CHECK(grants_by("cuCtxEnablePeerAccess") == 2);
    CHECK(all_equal(contents(late), 1));
}
