#pragma once

#include <ferry/detail/config.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// Specialise as true for a type whose bytes may be copied although it is not trivially copyable.
template <class T> inline constexpr bool enable_bitwise_copy = false;

/// A type that ferry can store: moving its bytes moves its value.
template <class T>
concept element = std::is_object_v<T> && !std::is_volatile_v<T> &&
                  (std::is_trivially_copyable_v<T> || enable_bitwise_copy<std::remove_const_t<T>>);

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
    temporary(const temporary&) = delete;
    temporary& operator=(const temporary&) = delete;
    ~temporary() { delete value_; }

    [[nodiscard]] T& get() noexcept { return *value_; }

private:
    T* value_ = new T();
};

} // namespace ferry::inline FERRY_ABI::detail
