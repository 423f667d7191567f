#pragma once

#include <ferry/call_site.hpp>

namespace ferry::inline FERRY_ABI::detail {

template <class Int>
concept integer = ((std::integral<Int> && !std::same_as<Int, bool>) ||
                   (std::is_enum_v<Int> && std::convertible_to<Int, long long>)) &&
                  sizeof(Int) <= sizeof(std::size_t);

/// A count or an index of any integer type, with the place where the user wrote it.
struct count {
    template <integer Int>
    FERRY_HOST_DEVICE constexpr count(Int n, call_site where = {}) noexcept
        : value(static_cast<std::size_t>(+n)), negative(n != Int{} && !(n > Int{})), site(where) {}

    /// From a class that stands for an integer, such as HIP's `threadIdx.x`.
    template <class Proxy>
        requires std::is_class_v<Proxy> && requires(const Proxy& n) {
            { +n } -> integer;
        }
    FERRY_HOST_DEVICE constexpr count(const Proxy& n, call_site where = {}) : count(+n, where) {}

    std::size_t value; ///< A negative number wraps, so it fails every upper bound.
    bool negative;
    call_site site;
};

[[noreturn]] void throw_bad_index(count index, std::size_t size, std::string_view label = {});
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

/// What a checked build does before it indexes a view.
template <bool DeviceOnly>
FERRY_HOST_DEVICE constexpr void check_view_index(count index, std::size_t size) noexcept {
    if (FERRY_CHECKED && index.value >= size) FERRY_REFUSE(abort_on_index(index, size));
#if FERRY_CHECKED && !defined(FERRY_IN_KERNEL)
    if constexpr (DeviceOnly) abort_unless_host_plays_device(index.site);
#endif
}

/// For a static_assert that fires only when its template is used.
template <class...> inline constexpr bool never = false;

} // namespace ferry::inline FERRY_ABI::detail
