#pragma once

// Every standard header that ferry's interface uses. The module includes this file in its global
// fragment, so no other header of the interface may include a standard one. Keep the list short:
// nvcc reads it several times for each file.
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

// The module defines this as `export`.
#ifndef FERRY_EXPORT
#define FERRY_EXPORT
#endif

#if defined(__CUDACC__) || defined(__HIPCC__)
#define FERRY_HOST_DEVICE __host__ __device__
#else
#define FERRY_HOST_DEVICE
#endif

#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__) || defined(__SYCL_DEVICE_ONLY__)
#define FERRY_IN_KERNEL 1
#else
#define FERRY_IN_KERNEL 0
#endif

// A checked build traps on a bad index into a view. Owners check in every build.
#ifndef FERRY_CHECKED
#ifdef NDEBUG
#define FERRY_CHECKED 0
#else
#define FERRY_CHECKED 1
#endif
#endif

// `cudaStream_t` is a pointer to this, so the interface needs no CUDA header.
struct CUstream_st;

// gsl::span takes anything with data() and size() for host memory, unless this trait says that it
// is a std::array. Device owners and views specialise it to stay out.
namespace gsl::details {
template <class T> struct is_std_array_oracle;
} // namespace gsl::details
