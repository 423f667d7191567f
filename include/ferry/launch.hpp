#pragma once

#include <ferry/detail/index_kernel.hpp>
#include <ferry/mirror.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// A size in up to three dimensions: `n`, `{x, y}`, `{x, y, z}`, or a `dim3`.
struct dimensions {
    template <detail::integer Int>
    constexpr dimensions(Int n, call_site site = {}) noexcept : dimensions({n, site}, 1) {}
    constexpr dimensions(detail::count nx, detail::count ny, detail::count nz = 1) noexcept
        : x(nx), y(ny), z(nz) {}
    template <class Dim3>
        requires requires(const Dim3& d) {
            { d.x + d.y + d.z } -> detail::integer;
        }
    constexpr dimensions(const Dim3& d, call_site site = {}) noexcept
        : dimensions({d.x, site}, d.y, d.z) {}

    detail::count x;
    detail::count y;
    detail::count z;
};

/// What goes between `<<<` and `>>>`, but for the stream.
struct launch_config {
    dimensions blocks;
    dimensions threads;
    detail::count shared_bytes = 0;
};

} // namespace ferry::inline FERRY_ABI

namespace ferry::inline FERRY_ABI::detail {

/// A kernel's arguments with their types erased.
struct kernel_arguments {
    void** values;
    std::span<const region> used;
    runtime_lookup find_kernel;
};

void launch_kernel(stream_ref s, const launch_config& config, const void* kernel,
                   const kernel_arguments& arguments);
void launch_indices(stream_ref s, count n, const index_kernel& kernel,
                    const kernel_arguments& arguments);

template <class Arg> inline constexpr bool is_mirror = false;
template <class T, class Mode> inline constexpr bool is_mirror<mirror<T, Mode>> = true;

/// An argument whose memory the launch uses.
template <class Arg>
concept tracked = owner<Arg> || ferry_view<Arg> || is_mirror<std::remove_cvref_t<Arg>>;

/// What a kernel gets for an argument, before that converts to the parameter's type.
template <class Arg> decltype(auto) kernel_value(Arg& arg) {
    if constexpr (is_mirror<std::remove_const_t<Arg>>) {
        return arg.device();
    } else if constexpr (tracked<Arg>) {
        static_assert(gpu_reaches<space_of<Arg>>, "ferry: a kernel cannot reach plain host memory; "
                                                  "use pinned_span or to_device()");
        return detail::view_of(arg);
    } else {
        static_assert(
            !device_container<Arg> || std::is_trivially_copyable_v<Arg>,
            "ferry: pass a Thrust, RMM or CCCL container to a kernel through as_device()");
        static_assert(!std::is_array_v<Arg> && !(contiguous<Arg> && !std::is_aggregate_v<Arg> &&
                                                 !std::is_trivially_copyable_v<Arg>),
                      "ferry: a kernel cannot reach plain host memory; use to_device(), or "
                      "as_symbol() for a __device__ array");
        return arg;
    }
}

template <class Arg>
using kernel_value_t = std::decay_t<decltype(detail::kernel_value(std::declval<Arg&>()))>;

/// Turns arguments into parameters, and lists the memory among them.
template <class... Args> class argument_list {
public:
    template <class Param, class Arg> Param convert(Arg& arg) {
        using value = kernel_value_t<Arg>;
        if constexpr (tracked<Arg> && std::is_pointer_v<Param> && !gridded<value> &&
                      requires(value v) {
                          { v.data() } -> std::convertible_to<Param>;
                      }) {
            const value view = detail::kernel_value(arg);
            add(arg, !std::is_const_v<std::remove_pointer_t<Param>>);
            return view.data();
        } else if constexpr (std::is_convertible_v<value, Param>) {
            if constexpr (tracked<Arg>) add(arg, !only_reads<Param>);
            return static_cast<Param>(detail::kernel_value(arg));
        } else {
            static_assert(never<Param>,
                          "ferry::launch: an argument does not convert to the kernel's parameter; "
                          "memory needs a view or pointer of the same element type, of const "
                          "elements if the argument is const");
        }
    }

    [[nodiscard]] std::span<const region> used() const noexcept { return {used_, size_}; }

private:
    template <class Param>
    static constexpr bool only_reads =
        requires { requires std::is_const_v<typename Param::element_type>; };

    template <class Arg> void add(Arg& arg, bool may_write) {
        region& next = used_[size_++];
        if constexpr (owner<Arg>) {
            next = detail::region_of(arg);
        } else {
            next = detail::describe(detail::kernel_value(arg));
        }
        next.writable = next.writable && may_write;
    }

    region used_[(std::size_t{0} + ... + tracked<Args>)+1];
    std::size_t size_ = 0;
};

// These are hidden, so that each shared library looks up its kernels in its own runtime.

struct [[gnu::visibility("hidden")]] launch_fn {
    template <class... Params, class... Args>
    void operator()(stream_ref s, const launch_config& config, void (*kernel)(Params...),
                    Args&&... args) const {
        if constexpr (sizeof...(Params) == sizeof...(Args)) {
            argument_list<Args...> list;
            run<Params...>(s, config, kernel, list, runtime_find_kernel,
                           list.template convert<Params>(args)...);
        } else {
            static_assert(never<Args...>, "ferry::launch: the kernel takes another number of "
                                          "arguments; default arguments do not apply");
        }
    }

    template <class Function, class... Args>
        requires std::is_class_v<Function>
    void operator()(stream_ref, const launch_config&, const Function&, Args&&...) const {
        static_assert(never<Function>, "ferry::launch takes a __global__ function; for a lambda, "
                                       "use for_each_index");
    }

private:
    template <class... Params, class List>
    static void run(stream_ref s, const launch_config& config, void (*kernel)(Params...),
                    const List& list, runtime_lookup find, Params... values) {
        void* addresses[] = {static_cast<void*>(__builtin_addressof(values))..., nullptr};
        launch_kernel(s, config, reinterpret_cast<const void*>(kernel),
                      {addresses, list.used(), find});
    }
};

struct [[gnu::visibility("hidden")]] for_each_index_fn {
    template <class Function, class... Args, class Compiler = this_compiler>
    void operator()(stream_ref s, count n, Function function, Args&&... args) const {
        argument_list<Args...> list;
        run<Compiler>(s, n, function, list, runtime_find_kernel,
                      list.template convert<kernel_value_t<Args>>(args)...);
    }

private:
    template <class Compiler, class Function, class List, class... Values>
    static void run(stream_ref s, count n, Function& function, const List& list,
                    runtime_lookup find, Values... values) {
        void* addresses[] = {&n.value, __builtin_addressof(function),
                             static_cast<void*>(__builtin_addressof(values))...};
        launch_indices(s, n, index_kernel_for<Compiler, Function, Values...>::forms(),
                       {addresses, list.used(), find});
    }
};

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// `launch(s, {blocks, threads [, shared_bytes]}, kernel, args...)` queues a `__global__` function.
/// Owners among the arguments become views, and then wait for this kernel and for nothing later.
/// It throws if the launch is refused, and waits as `copy` does.
inline constexpr detail::launch_fn launch{};

/// `for_each_index(s, n, function, args...)` does the same for `function(i, args...)` with each `i`
/// below `n`, in no order. On the cpu back end it is a loop.
inline constexpr detail::for_each_index_fn for_each_index{};

} // namespace ferry::inline FERRY_ABI
