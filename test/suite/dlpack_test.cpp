#include <ferry/dlpack.hpp>

#define FERRY_TEST_INCLUDES
#include "support/prelude.hpp"

TEST_SUITE_BEGIN("dlpack" * doctest::skip(!on_cpu() && !on_cuda()));

namespace {

/// Plays another library that lends its memory.
struct producer {
    explicit producer(void* data) {
        tensor.version = {DLPACK_MAJOR_VERSION, 0};
        tensor.manager_ctx = this;
        tensor.deleter = [](DLManagedTensorVersioned* self) {
            ++static_cast<producer*>(self->manager_ctx)->deletions;
        };
        tensor.dl_tensor = {
            data, {on_cpu() ? kDLCPU : kDLCUDA, 0}, 2, {kDLInt, 32, 1}, shape.data(), nullptr, 0};
    }

    std::array<std::int64_t, 2> shape{2, 3};
    DLManagedTensorVersioned tensor{};
    int deletions = 0;
};

} // namespace

TEST_CASE("a consumer sees the finished data, which lives until it calls the deleter") {
    const ferry::stream producing = free_stream();
    const ferry::stream consuming = free_stream();
    ferry::pinned_span<int> out(100);
    ferry::device_span<int> x(100, 1, producing);
    DLManagedTensorVersioned* tensor = nullptr;
    const auto read = [&] {
        launch_copy(out.on(consuming),
                    ferry::device_view<int>(static_cast<int*>(tensor->dl_tensor.data), 100),
                    consuming);
    };
    {
        hold held(producing);
        launch_add(x.view(), 1, producing);
        tensor = ferry::to_dlpack(std::move(x), consuming);
        read();
        CHECK_FALSE(producing.done());
        held.release_soon();
        CHECK(all_equal(out, 2));
    }
    hold held(consuming);
    read();
    held.release_soon();
    tensor->deleter(tensor);
    const ferry::device_span<int> next(100, 9, producing);
    CHECK(all_equal(out, 2));
}

TEST_CASE("a padded column-major grid goes out and comes back") {
    const ferry::stream s;
    ferry::device_grid<int, 2> g({2, 3}, ferry::padded | ferry::column_major, s);
    launch_number(g.on(s), s);
    DLManagedTensorVersioned* const tensor = ferry::to_dlpack(std::move(g));
    CHECK(tensor->dl_tensor.device.device_type == (on_cpu() ? kDLCPU : kDLCUDA));
    CHECK(tensor->dl_tensor.strides[0] == 1);
    CHECK(tensor->dl_tensor.strides[1] == 64);
    const auto back = ferry::from_dlpack<int, 2>(tensor, s);
    CHECK(ferry::to_host(back)(1, 2) == 102);
}

TEST_CASE("a tensor of rank 0 is a view of one element") {
    auto d = ferry::to_device({5, 6});
    producer theirs(d.data());
    theirs.tensor.dl_tensor.ndim = 0;
    theirs.tensor.dl_tensor.shape = nullptr;
    theirs.tensor.dl_tensor.byte_offset = sizeof(int);
    const auto scalar = ferry::from_dlpack<int, 0>(&theirs.tensor);
    CHECK(scalar.view().read(0) == 6);
    CHECK(contents(scalar) == std::vector{6});
}

TEST_CASE("an imported tensor is given back once, after its uses") {
    const ferry::stream s = free_stream();
    auto memory = ferry::to_device(counting(7));
    producer lender(memory.data());
    lender.tensor.dl_tensor.byte_offset = sizeof(int);
    ferry::pinned_span<int> out(3);
    hold held(s);
    {
        const auto tensor = ferry::from_dlpack<const int, 2>(&lender.tensor, s);
        ferry::copy(out, tensor.view().slice(1, ferry::all), s);
        held.release_soon();
    }
    CHECK(held.released());
    CHECK(lender.deletions == 1);
    CHECK(contents(out) == std::vector{5, 6, 7});
}

TEST_CASE("whichever allocation fails in an import, the caller keeps the tensor" *
          doctest::skip(under_sanitizer())) {
    const ferry::stream s;
    ferry::device_span<int> memory(6);
    producer lender(memory.data());
    std::size_t failures = 0;
    for (; lender.deletions == 0; ++failures) {
        try {
            fail_allocation(failures);
            const auto tensor = ferry::from_dlpack<int, 2>(&lender.tensor, s);
            fail_allocation(std::nullopt);
        } catch (const std::bad_alloc&) {
            REQUIRE(lender.deletions == 0);
        }
    }
    CHECK(failures > 4);
    CHECK(lender.deletions == 1);
}

TEST_CASE("a tensor that does not fit is refused, and stays the caller's") {
    ferry::device_span<int> memory(6);
    producer lender(memory.data());
    DLManagedTensorVersioned* const t = &lender.tensor;
    CHECK_REFUSED(misuse, "int32, not float32", ferry::from_dlpack<float, 2>(t));
    CHECK_REFUSED(misuse, "2 axes, not 3", ferry::from_dlpack<int, 3>(t));
    CHECK_REFUSED(wrong_space, "device memory",
                  ferry::from_dlpack<int, 2, ferry::space::pinned>(t));
    t->flags = DLPACK_FLAG_BITMASK_READ_ONLY;
    CHECK_REFUSED(misuse, "read-only", ferry::from_dlpack<int, 2>(t));
    std::array<std::int64_t, 2> strides{3, -1};
    t->dl_tensor.strides = strides.data();
    CHECK_REFUSED(misuse, "negative", ferry::from_dlpack<const int, 2>(t));
    strides = {30, 1};
    CHECK_REFUSED(out_of_range, "past the end", ferry::from_dlpack<const int, 2>(t));
    t->version.major = 2;
    CHECK_REFUSED(misuse, "version 2", ferry::from_dlpack<const int, 2>(t));
    CHECK(lender.deletions == 0);
}
