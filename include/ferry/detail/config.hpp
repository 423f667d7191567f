#pragma once

#if __cplusplus < 202002L
#error "ferry needs C++20. In CMake, set CMAKE_CXX_STANDARD and CMAKE_CUDA_STANDARD to 20."
#endif

// Every standard header that ferry's interface uses. The module includes this file in its global
// fragment, so no other header of the interface may include a standard one. Keep the list short:
// nvcc reads it several times for each file.
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <new>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

// The inline namespace of all of ferry, so that two releases in one process never share a symbol.
#define FERRY_ABI abi1

// The module defines this as `export`. It exports nothing of `detail`.
#ifndef FERRY_EXPORT
#define FERRY_EXPORT
#endif

#if defined(__CUDACC__)
#define FERRY_HOST_DEVICE __host__ __device__
#elif defined(__HIP__)
#define FERRY_HOST_DEVICE __attribute__((host, device))
#else
#define FERRY_HOST_DEVICE
#endif

#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__) || defined(__SYCL_DEVICE_ONLY__)
#define FERRY_IN_KERNEL
#endif

// A checked build traps on a bad index into a view. Owners check in every build.
#ifndef FERRY_CHECKED
#ifdef NDEBUG
#define FERRY_CHECKED 0
#else
#define FERRY_CHECKED 1
#endif
#endif

// CUDA's and HIP's pairs of halves, which `enable_bitwise_copy` names.
// NOLINTBEGIN(bugprone-reserved-identifier)
struct __half2;
struct __nv_bfloat162;
struct __hip_bfloat162;
// NOLINTEND(bugprone-reserved-identifier)

// A native stream is a pointer to one of these, so the interface needs no vendor's header.
#if defined(FERRY_BACKEND_HIP) && !defined(__HIP_PLATFORM_NVIDIA__)
struct ihipStream_t;
#define FERRY_NATIVE_STREAM ihipStream_t
#elif defined(FERRY_BACKEND_SYCL)
namespace sycl {
inline namespace _V1 { // NOLINT(bugprone-reserved-identifier)
class queue;
}
} // namespace sycl
#define FERRY_NATIVE_STREAM sycl::queue
#else
struct CUstream_st;
#define FERRY_NATIVE_STREAM CUstream_st
#endif
