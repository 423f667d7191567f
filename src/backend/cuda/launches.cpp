// Users' kernels and device variables.

#include "backend/cuda/api.hpp"
#include "base/call.hpp"

#include <gsl/util>

namespace ferry::inline FERRY_ABI::detail::gpu {
namespace {

using sizes = std::array<std::size_t, 3>;

// The same on every GPU that CUDA 12 supports.
constexpr sizes max_blocks{(std::size_t{1} << 31) - 1, 65535, 65535};
constexpr sizes max_threads{1024, 1024, 64};

std::size_t ask(CUfunction kernel, CUfunction_attribute which) {
    int value = 0;
    FERRY_CU(cuFuncGetAttribute, &value, which, kernel);
    return static_cast<std::size_t>(value);
}

void require_within(const sizes& given, const sizes& max, std::string_view what) {
    for (std::size_t axis = 0; axis < given.size(); ++axis) {
        if (given[axis] <= max[axis]) continue;
        fail(errc::out_of_range, given[axis], what, " along ", "xyz"[axis],
             " are too many: the most is ", max[axis], '.');
    }
}

/// Past 48 KiB a kernel must opt in.
void allow_shared_bytes(CUfunction kernel, std::size_t bytes, int device) {
    if (bytes == 0 || bytes <= ask(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)) return;
    const auto max = static_cast<std::size_t>(
                         attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device)) -
                     ask(kernel, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    if (bytes > max) {
        fail(errc::out_of_range, bytes,
             " bytes of shared memory are too many: this kernel can have ", max,
             " on this device.");
    }
    // The most, so that two threads never lower it for each other.
    FERRY_CU(cuFuncSetAttribute, kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
             gsl::narrow_cast<int>(max));
}

class cuda_kernels final : public kernel_ops {
    [[nodiscard]] form takes() const override { return form::global_function; }

    /// The driver's own refusal names no cause, and invalidates a capture.
    void launch(const kernel_launch& kernel, stream_handle s) override {
        const beside_capture scope(s.device);
        const CUfunction function = find_user_kernel(kernel.function, kernel.find);
        if (function == nullptr) {
            fail(errc::misuse, "this is no __global__ function of the program or library that "
                               "launches it. For a host function, use enqueue().");
        }
        const auto& [bx, by, bz] = kernel.blocks;
        const auto& [tx, ty, tz] = kernel.threads;
        require_within(kernel.blocks, max_blocks, " blocks");
        require_within(kernel.threads, max_threads, " threads in a block");
        if (const auto max = ask(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
            tx * ty * tz > max) {
            fail(errc::out_of_range, tx * ty * tz,
                 " threads in a block are too many: the most for this kernel is ", max, '.');
        }
        allow_shared_bytes(function, kernel.shared_bytes, s.device);
        const auto u = [](std::size_t n) { return gsl::narrow_cast<unsigned>(n); };
        FERRY_CU(cuLaunchKernel, function, u(bx), u(by), u(bz), u(tx), u(ty), u(tz),
                 u(kernel.shared_bytes), native(s), kernel.arguments, nullptr);
    }

    void* find_symbol(const void* variable, std::size_t /*bytes*/, runtime_lookup find,
                      int device) override {
        const beside_capture scope(device);
        return find_variable(variable, find);
    }

    std::string unread_error() override {
        const auto [error, words] = peek_runtime_error();
        const bool is_news = error != CUDA_SUCCESS && error != CUDA_ERROR_NOT_READY &&
                             classify(error) != failure::device_fault;
        return is_news ? words : "";
    }
};

} // namespace

void add_launches(backend& out) { out.kernels = std::make_unique<cuda_kernels>(); }

} // namespace ferry::inline FERRY_ABI::detail::gpu
