#pragma once

// What ferry needs to know of a type.

#include <ferry/space.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// Specialise as true for a type whose bytes may be copied although it is not trivially copyable.
template <class T> inline constexpr bool enable_bitwise_copy = false;

/// A type that ferry can store: moving its bytes moves its value.
template <class T>
concept element = std::is_object_v<T> && !std::is_volatile_v<T> &&
                  (std::is_trivially_copyable_v<T> || enable_bitwise_copy<std::remove_const_t<T>>);

} // namespace ferry::inline FERRY_ABI

namespace ferry::inline FERRY_ABI {

// These have a copy constructor of their own, which copies the bytes.
template <> inline constexpr bool enable_bitwise_copy<__half2> = true;
template <> inline constexpr bool enable_bitwise_copy<__nv_bfloat162> = true;
template <> inline constexpr bool enable_bitwise_copy<__hip_bfloat162> = true;

} // namespace ferry::inline FERRY_ABI

namespace ferry::inline FERRY_ABI::detail {

/// A value-initialised `T`, which is on the heap if it could overflow the stack.
template <class T> class temporary {
public:
    [[nodiscard]] T& get() noexcept { return value_; }

private:
    T value_ = T();
};

template <class T>
    requires(sizeof(T) > 4096)
class temporary<T> {
public:
    temporary() = default;
    temporary(temporary&&) = delete;
    ~temporary() { delete value_; }

    [[nodiscard]] T& get() noexcept { return *value_; }

private:
    T* value_ = new T();
};

template <space Space>
concept host_reaches = Space != space::device;

template <space Space>
concept gpu_reaches = Space != space::host;

/// Whether the host must wait for the GPU before it touches such memory.
template <space Space>
concept both_reach = host_reaches<Space> && gpu_reaches<Space>;

/// For a static_assert in each owner. As a constraint it would fail in the compiler's words.
template <class T> constexpr bool explain_element() {
    static_assert(element<T>, "ferry: the element type is not trivially copyable; if its bytes may "
                              "be copied, specialise enable_bitwise_copy");
    return true;
}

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
