#pragma once

#include <ferry/space.hpp>

namespace ferry::inline FERRY_ABI::detail {

template <space Space>
concept host_reaches = Space != space::device;

template <space Space>
concept gpu_reaches = Space != space::host;

/// The space that an allocator or a range says it has.
template <class Type> inline constexpr space declared_space = space::host;

template <class Type>
    requires requires { requires std::same_as<decltype(Type::memory_space), const space>; }
inline constexpr space declared_space<Type> = Type::memory_space;

/// Whether a view of `From` may be seen as a view of `To`.
template <space From, space To>
concept space_converts = From == To || (To == space::device && gpu_reaches<From>);

/// What `data()` gives. gsl::span takes any class whose `data()` returns a pointer for contiguous
/// host memory, so device memory and grids return a reference to the pointer instead.
template <class T, space Space>
using data_result = std::conditional_t<host_reaches<Space>, T*, T* const&>;

} // namespace ferry::inline FERRY_ABI::detail
