#pragma once

// What this file's compiler can make of a function of an index: a kernel, and a loop.

#include <ferry/stream.hpp>

#if defined(__HIP__)
#include <hip/hip_runtime.h>
#elif defined(SYCL_LANGUAGE_VERSION) && defined(FERRY_BACKEND_SYCL)
#include <sycl/sycl.hpp>
#endif

namespace ferry::inline FERRY_ABI::detail {

/// Each form takes the addresses of its arguments: the count, the function, and then the user's.
/// A form that the compiler could not make is null.
struct index_kernel {
    const void* global_function = nullptr;
    void (*submit)(void** arguments, native_stream queue) = nullptr;
    host_task* (*make_loop)(void** arguments) = nullptr;
};

// The tag is among the template arguments, so that the linker never takes one compiler's
// instantiation for another's.
#if defined(__CUDACC__) || defined(__HIP__)
using this_compiler = struct gpu_compiler;

template <class Function, class... Values>
__global__ void run_each_index(std::size_t n, Function function, Values... values) {
    const std::size_t step = std::size_t{gridDim.x} * blockDim.x;
    for (std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < n; i += step)
        function(i, values...);
}
#elif defined(SYCL_LANGUAGE_VERSION) && defined(FERRY_BACKEND_SYCL)
using this_compiler = struct sycl_compiler;
#else
using this_compiler = struct host_compiler;
#endif

template <class Compiler, class Function, class... Values> class index_kernel_for {
public:
    static index_kernel forms() noexcept {
        index_kernel result;
#if defined(__CUDACC__) || defined(__HIP__)
        result.global_function =
            reinterpret_cast<const void*>(&run_each_index<Function, Values...>);
#elif defined(SYCL_LANGUAGE_VERSION) && defined(FERRY_BACKEND_SYCL)
        result.submit = submit;
#endif
#ifdef __NVCC__
        if constexpr (!__nv_is_extended_device_lambda_closure_type(Function))
#endif
            result.make_loop = make_loop;
        return result;
    }

private:
    template <std::size_t... Index>
    static auto bind(void** arguments, std::index_sequence<Index...>) {
        return [function = *static_cast<Function*>(arguments[1]),
                ... values = *static_cast<Values*>(arguments[Index + 2])](std::size_t i) {
            // Each thread of a kernel has copies of its own.
            [&](Function own, Values... mine) { own(i, mine...); }(function, values...);
        };
    }

    static host_task* make_loop(void** arguments) {
        auto loop = [n = *static_cast<std::size_t*>(arguments[0]),
                     body = bind(arguments, std::index_sequence_for<Values...>{})] {
            for (std::size_t i = 0; i < n; ++i) body(i);
        };
        return new host_task_for<decltype(loop)>(std::move(loop));
    }

#if defined(SYCL_LANGUAGE_VERSION) && defined(FERRY_BACKEND_SYCL)
    static void submit(void** arguments, native_stream queue) {
        const std::size_t n = *static_cast<std::size_t*>(arguments[0]);
        const std::size_t step = n < (1U << 30) ? n : 1U << 30; // an id must fit an int
        const auto body = bind(arguments, std::index_sequence_for<Values...>{});
        queue->parallel_for(step, [=](sycl::id<1> first) {
            for (std::size_t i = first[0]; i < n; i += step) body(i);
        });
    }
#endif
};

} // namespace ferry::inline FERRY_ABI::detail
