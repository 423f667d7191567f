#pragma once

#include <ferry/call_site.hpp>
#include <ferry/space.hpp>

namespace ferry::inline FERRY_ABI::detail {

template <class Int>
concept integer = ((std::integral<Int> && !std::same_as<Int, bool>) ||
                   (std::is_enum_v<Int> && std::convertible_to<Int, long long>)) &&
                  sizeof(Int) <= sizeof(std::size_t);

/// A count or an index of any integer type, with the place where the user wrote it.
struct count {
    template <integer Int>
    FERRY_HOST_DEVICE constexpr count(Int n, call_site where = {}) noexcept
        : value(static_cast<std::size_t>(+n)), negative(n != Int{} && !(n > Int{})),
          is_int(std::same_as<decltype(+n), int>), site(where) {}

    /// From a class that stands for an integer, such as HIP's `threadIdx.x`.
    template <class Proxy>
        requires std::is_class_v<Proxy> && requires(const Proxy& n) {
            { +n } -> integer;
        }
    FERRY_HOST_DEVICE constexpr count(const Proxy& n, call_site where = {}) : count(+n, where) {}

    std::size_t value; ///< A negative number wraps, so it fails every upper bound.
    bool negative;
    bool is_int;
    call_site site;
};

// What a hot loop may call takes scalars. GCC would build a `count` in memory at every turn.
[[noreturn, gnu::cold]] void throw_bad_index(std::size_t index, bool negative, const char* file,
                                             int line, std::size_t size, std::string_view label);
[[noreturn, gnu::always_inline]] inline void throw_bad_index(const count& index, std::size_t size,
                                                             std::string_view label = {}) {
    throw_bad_index(index.value, index.negative, index.site.file, index.site.line, size, label);
}
[[noreturn]] void throw_bad_part(count offset, count length, std::size_t size);
[[noreturn]] void throw_misuse(const char* why, call_site site);
[[noreturn]] void throw_unsupported(const char* why, call_site site);
[[noreturn]] void abort_on_index(count index, std::size_t size) noexcept;
void abort_unless_host_plays_device(call_site site) noexcept;

FERRY_HOST_DEVICE inline void trap() noexcept {
#ifdef __CUDA_ARCH__
    __trap();
#else
    __builtin_trap();
#endif
}

// Kernels cannot throw, so there a failed check traps.
#ifdef FERRY_IN_KERNEL
#define FERRY_REFUSE(...) ::ferry::detail::trap()
#else
#define FERRY_REFUSE(...) __VA_ARGS__
#endif

/// Checks that [offset, offset + length) lies within `size`, in every build.
FERRY_HOST_DEVICE constexpr void check_part(count offset, count length, std::size_t size) {
    if (offset.value > size || length.value > size - offset.value) {
        FERRY_REFUSE(throw_bad_part(offset, length, size));
    }
}

#if defined(__CUDA_ARCH__) && FERRY_CHECKED
/// The first thread to get here prints and traps. The others wait, or they would cut it short.
extern "C" [[gnu::used]] __device__ __noinline__ inline void
ferry_stop_kernel(std::size_t index, std::size_t size, const char* file, int line) {
    static int stopping = 0;
    while (__CUDA_ARCH__ >= 700 && atomicExch(&stopping, 1) != 0) {
    }
    const char* name = file != nullptr ? file : "ferry";
    for (const char* at = name; *at != 0; ++at) name = *at == '/' ? at + 1 : name;
    printf(
        "%s:%d: index %lld is outside [0, %llu), in thread (%u, %u, %u) of block (%u, %u, %u).\n",
        name, line, static_cast<long long>(index), static_cast<unsigned long long>(size),
        threadIdx.x, threadIdx.y, threadIdx.z, blockIdx.x, blockIdx.y, blockIdx.z);
    __trap();
    for (;;) __threadfence(); // so that ptxas sees that it never returns, and saves nothing for it
}

/// The branch is hidden in `asm`, since nvcc neither unrolls nor simplifies a loop with many exits.
/// That, and 32-bit comparisons for an `int`, save a third of a checked matrix product's time.
__device__ inline std::size_t check_in_kernel(const count& index, std::size_t size) noexcept {
    constexpr std::size_t int_limit = std::size_t{1} << 31;
    const auto low = static_cast<unsigned>(index.value);
    const bool bad = index.is_int
                         ? low >= static_cast<unsigned>(size < int_limit ? size : int_limit)
                         : index.value >= size;
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %0, 0; @p call ferry_stop_kernel, (%1, %2, %3, "
                 "%4); @p trap; }" ::"r"(static_cast<int>(bad)),
                 "l"(index.value), "l"(size), "l"(index.site.file), "r"(index.site.line));
    return index.is_int ? low : index.value;
}
#endif

/// Gives an index into a view, which a checked build has checked.
FERRY_HOST_DEVICE constexpr std::size_t view_index(const count& index, std::size_t size) noexcept {
#if defined(__CUDA_ARCH__) && FERRY_CHECKED
    if (!__builtin_is_constant_evaluated()) return check_in_kernel(index, size);
#endif
    if (FERRY_CHECKED && index.value >= size) FERRY_REFUSE(abort_on_index(index, size));
    return index.value;
}

// Under -G nvcc keeps device code that nothing calls.
#if defined(__CUDA_ARCH__) && !defined(__CUDACC_DEBUG__)
/// It has no definition, so a kernel that calls it does not link, and the error shows this name.
extern "C" FERRY_HOST_DEVICE void ferry_a_kernel_cannot_reach_a_host_view_use_to_device() noexcept;
#endif

/// Before an element of a view is touched. The host's mistake stops a checked build.
template <space Space> FERRY_HOST_DEVICE constexpr void check_reach(call_site site) noexcept {
    (void)site; // GCC forgets [[maybe_unused]] across a module
#if defined(__CUDA_ARCH__) && !defined(__CUDACC_DEBUG__)
    if (Space == space::host && !__builtin_is_constant_evaluated())
        ferry_a_kernel_cannot_reach_a_host_view_use_to_device();
#elif FERRY_CHECKED && !defined(FERRY_IN_KERNEL)
    if constexpr (Space == space::device) abort_unless_host_plays_device(site);
#endif
}

/// For a static_assert that fires only when its template is used.
template <class...> inline constexpr bool never = false;

} // namespace ferry::inline FERRY_ABI::detail
