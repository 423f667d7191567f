#pragma once

#include <ferry/detail/config.hpp>

FERRY_EXPORT namespace ferry {

/// Where memory lives.
enum class space : std::uint8_t {
    host,    ///< Plain, pageable host memory. A GPU cannot reach it.
    pinned,  ///< Page-locked host memory, which the host and every GPU can reach.
    device,  ///< One GPU's memory. The host cannot reach it.
    managed, ///< Pages that move to whoever touches them.
};

/// The direction of a copy, as the driver is told it.
enum class copy_kind : std::uint8_t {
    host_to_host,
    host_to_device,
    device_to_host,
    device_to_device,
    automatic, ///< A side is managed, so only the driver knows where its pages are.
};

/// Stands for the calling thread's current device wherever a device number is expected.
inline constexpr int current_device = -1;

/// Specialise as true for a type whose bytes may be copied although it is not trivially copyable.
template <class T> inline constexpr bool enable_bitwise_copy = false;

/// A type that ferry can store: moving its bytes moves its value.
template <class T>
concept element = std::is_object_v<T> && !std::is_volatile_v<T> &&
                  (std::is_trivially_copyable_v<T> || enable_bitwise_copy<std::remove_const_t<T>>);

namespace detail {

template <space S>
concept host_reaches = S != space::device;

template <space S>
concept gpu_reaches = S != space::host;

/// The space that an allocator or a range says it has.
template <class X> inline constexpr space declared_space = space::host;

template <class X>
    requires requires { requires std::same_as<decltype(X::memory_space), const space>; }
inline constexpr space declared_space<X> = X::memory_space;

/// Whether a view of `From` may be seen as a view of `To`.
template <space From, space To>
concept space_converts = From == To || (To == space::device && gpu_reaches<From>);

} // namespace detail
} // namespace ferry
