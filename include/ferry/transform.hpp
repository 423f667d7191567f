#pragma once

#include <ferry/detail/sources.hpp>
#include <ferry/memory.hpp>

namespace ferry::inline FERRY_ABI::detail {

/// std::invoke, whose header is slow under nvcc.
template <class Function, class Argument>
decltype(auto) call_with(const Function& function, Argument&& argument) {
    if constexpr (!std::is_member_pointer_v<Function>) {
        return function(std::forward<Argument>(argument));
    } else if constexpr (requires { argument.*function; } &&
                         std::is_member_object_pointer_v<Function>) {
        return (std::forward<Argument>(argument).*function);
    } else if constexpr (requires { (std::forward<Argument>(argument).*function)(); }) {
        return (std::forward<Argument>(argument).*function)();
    } else if constexpr (requires { *argument; }) { // a pointer
        return detail::call_with(function, *argument);
    } else { // a std::reference_wrapper
        return detail::call_with(function, argument.get());
    }
}

/// `T` is the element of the memory, and `Iterator` that of the other side.
template <class T, class Iterator, class Function> struct transform_state {
    Iterator begin;
    const Function& function;

    static void make(const void* self, std::size_t first, std::size_t n, void* elements) {
        const auto& [begin, function] = *static_cast<const transform_state*>(self);
        auto from = detail::advanced(begin, first);
        for (T *to = static_cast<T*>(elements), *const end = to + n; to != end; ++to, ++from) {
            const T value = detail::call_with(function, *from); // in place, `*to` is the argument
            __builtin_memcpy(static_cast<void*>(to), __builtin_addressof(value), sizeof(T));
        }
    }

    static void take(const void* self, std::size_t first, std::size_t n, void* elements) {
        const auto& [begin, function] = *static_cast<const transform_state*>(self);
        auto to = detail::advanced(begin, first);
        for (const T *from = static_cast<T*>(elements), *const end = from + n; from != end;
             ++from, ++to) {
            if constexpr (std::is_invocable_v<const Function&, const T&>) {
                *to = detail::call_with(function, *from);
            } else {
                detail::call_with(function, *to) = *from;
            }
        }
    }
};

template <class Dst, class Src, class Function>
concept makes_elements =
    destination<Dst> && host_range<Src> &&
    std::is_invocable_r_v<value_t<Dst>, const Function&, std::ranges::range_reference_t<Src&>>;

template <class Dst, class Src, class Function>
concept takes_elements =
    memory<Src> && element<value_t<Src>> && host_range<Dst> &&
    (std::is_lvalue_reference_v<Dst> || std::ranges::view<Dst> ||
     std::ranges::borrowed_range<Dst>) &&
    (std::is_assignable_v<std::ranges::range_reference_t<Dst&>,
                          std::invoke_result_t<const Function&, const value_t<Src>&>> ||
     (std::is_member_object_pointer_v<Function> &&
      std::is_assignable_v<
          std::invoke_result_t<const Function&, std::ranges::range_reference_t<Dst&>>,
          const value_t<Src>&>));

struct transform_fn {
    template <class Dst, class Src, class Function>
    void operator()(Dst&& dst, Src&& src, Function function, stream_ref s = {},
                    call_site site = {}) const {
        if constexpr (makes_elements<Dst, Src, Function>) {
            run<true>(dst, src, function, s, site);
        } else if constexpr (takes_elements<Dst, Src, Function>) {
            run<false>(src, dst, function, s, site);
        } else if constexpr (!host_range<Dst> && !host_range<Src>) {
            static_assert(never<Dst>,
                          "ferry::transform runs on the host, so one side must be a "
                          "sized random-access range there, such as a host grid's flat() or what "
                          "load gives; within a device, use for_each_index");
        } else {
            static_assert(never<Dst>,
                          "ferry::transform: the first argument must be a named, writable "
                          "destination for what the function gives; the function takes one element "
                          "of the source, and is not mutable");
        }
    }

private:
    template <bool IsSource, class Memory, class Range, class Function>
    static void run(Memory& ours, Range& range, const Function& function, stream_ref s,
                    call_site site) {
        using T = value_t<Memory>;
        static_assert(sizeof(T) <= 65536 && alignof(T) <= 256,
                      "ferry::transform: an element has at most 64 KiB, aligned to at most 256");
        const auto begin = [&] {
            if constexpr (owner<Range> || ferry_view<Range>) {
                return detail::view_of(range).data(); // the library waits, in the call's name
            } else {
                return std::ranges::begin(range);
            }
        };
        using state_type = transform_state<T, decltype(begin()), Function>;
        const state_type state{begin(), function};
        element_loop loop{&state, nullptr, static_cast<std::size_t>(std::ranges::size(range)),
                          sizeof(std::ranges::range_value_t<Range&>), nullptr, IsSource,
                          // Neighbours behind a proxy may share a word, as in std::vector<bool>.
                          IsSource || std::is_reference_v<std::ranges::range_reference_t<Range&>>};
        if constexpr (IsSource) {
            loop.run = state_type::make;
        } else {
            loop.run = state_type::take;
        }
        [[maybe_unused]] region contiguous_range;
        if constexpr (memory<Range>) loop.memory = &(contiguous_range = detail::region_of(range));
        detail::transform(detail::region_of(ours), loop, s, site);
    }
};

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// `transform(dst, src, function [, stream])` sets `dst[i]` to `function(src[i])` on the way to or
/// from a device. The function runs on the host, on several threads at once, and may be a pointer
/// to a member. It waits as a copy of plain host memory does.
inline constexpr detail::transform_fn transform{};

} // namespace ferry::inline FERRY_ABI
