#pragma once

// DLPack both ways. This header is optional, and is not in the module: it needs <dlpack/dlpack.h>
// of version 1.0 or later. A file that uses it includes it, and does not import ferry.

#include <ferry/ferry.hpp>

#include <dlpack/dlpack.h>

#include <complex>
#include <memory>

namespace ferry::inline FERRY_ABI {

/// DLPack's name for an element type. Specialise it for others, such as `__half`.
template <class T> inline constexpr DLDataType dlpack_type = T::dlpack_has_no_name_for_this_type;

template <class T>
    requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
inline constexpr DLDataType dlpack_type<T> = {std::same_as<T, bool>         ? kDLBool
                                              : std::is_floating_point_v<T> ? kDLFloat
                                              : std::is_signed_v<T>         ? kDLInt
                                                                            : kDLUInt,
                                              8 * sizeof(T), 1};

template <class T>
    requires(sizeof(T) <= 8)
inline constexpr DLDataType dlpack_type<std::complex<T>> = {kDLComplex, 16 * sizeof(T), 1};

namespace detail {

/// What DLPack calls a space of the back end in use.
inline DLDeviceType dlpack_device(space where, call_site site) {
    const std::string_view backend = where == space::host ? "cpu" : backend_name(site);
    if (backend == "cpu") return kDLCPU;
    if (backend == "cuda") {
        return where == space::pinned   ? kDLCUDAHost
               : where == space::device ? kDLCUDA
                                        : kDLCUDAManaged;
    }
    if (backend == "hip") return where == space::pinned ? kDLROCMHost : kDLROCM;
    throw_unsupported("DLPack works on the cuda, hip and cpu back ends.", site);
}

template <class Owner> struct exported {
    Owner owner;
    std::int64_t shape[max_rank] = {};
    std::int64_t strides[max_rank] = {};
    DLManagedTensorVersioned tensor = {};
};

/// A tensor with no axes has one element.
inline region describe_one(region scalar) noexcept {
    scalar.rank = 1;
    scalar.extents[0] = 1;
    scalar.strides[0] = scalar.element_size;
    return scalar;
}

/// Checks the tensor's header, and gives its elements as a region of space `where`.
inline region imported_region(const DLManagedTensorVersioned* given, DLDataType type, int rank,
                              space where, bool writable, call_site site) {
    const auto require = [&](bool holds, const std::string& otherwise) {
        if (!holds) throw_misuse(("from_dlpack: " + otherwise).c_str(), site);
    };
    const auto name = [](DLDataType t) {
        constexpr const char* kinds[] = {"int",    "uint",    "float", "handle",
                                         "bfloat", "complex", "bool"};
        const std::string kind =
            t.code <= kDLBool ? kinds[t.code] : "code " + std::to_string(t.code) + " of width ";
        return kind + std::to_string(t.bits) + (t.lanes != 1 ? "x" + std::to_string(t.lanes) : "");
    };
    require(given != nullptr, "the tensor is null.");
    require(given->version.major == DLPACK_MAJOR_VERSION,
            "the tensor is of DLPack version " + std::to_string(given->version.major) + ".");
    const DLTensor& t = given->dl_tensor;
    require(name(t.dtype) == name(type),
            "the elements are " + name(t.dtype) + ", not " + name(type) + ".");
    require(t.ndim == rank, "the tensor has " + std::to_string(t.ndim) + " axes, not " +
                                std::to_string(rank) + ".");
    require(!writable || (given->flags & DLPACK_FLAG_BITMASK_READ_ONLY) == 0,
            "the tensor is read-only. Ask for const elements.");
    // Producers differ in what they call pinned and managed memory, so the driver judges the space.
    require(where != space::host || t.device.device_type == kDLCPU ||
                t.device.device_type == kDLCUDAHost || t.device.device_type == kDLROCMHost,
            "the tensor is not in host memory.");

    const std::size_t size = type.bits / std::size_t{8} * type.lanes;
    region result{static_cast<const char*>(t.data) + t.byte_offset,
                  nullptr,
                  where,
                  writable,
                  rank,
                  size,
                  {},
                  {}};
    if (rank == 0) return describe_one(result);
    std::size_t dense = size;
    for (int axis = rank; axis-- != 0;) {
        require(t.strides == nullptr || t.strides[axis] >= 0 || t.shape[axis] <= 1,
                "a stride is negative. Have the producer make the tensor contiguous.");
        result.extents[axis] = checked_count({t.shape[axis], site}, size);
        const bool strided = t.strides != nullptr && t.shape[axis] > 1;
        result.strides[axis] =
            strided ? checked_count({t.strides[axis], site}, size) * size : dense;
        dense = checked_count({t.shape[axis], site}, result.strides[axis]) * result.strides[axis];
    }
    return result;
}

} // namespace detail

/// Gives an owner away. `consumer` is ordered after all work on it, without blocking; with no
/// stream this call waits for that work. The tensor's deleter waits for the device, then frees.
template <detail::owner Owner>
    requires(!std::is_reference_v<Owner> && !std::is_const_v<Owner> &&
             requires { typename Owner::allocator_type; })
[[nodiscard]] DLManagedTensorVersioned* to_dlpack(Owner&& owner, stream_ref consumer = {},
                                                  call_site site = {}) {
    const detail::region whole = detail::region_of(owner);
    const DLDeviceType type = detail::dlpack_device(whole.where, site);
    const int device = detail::export_memory(whole, consumer, site);
    std::unique_ptr<detail::exported<Owner>> held(
        new detail::exported<Owner>{std::forward<Owner>(owner)});
    for (int axis = 0; axis < whole.rank; ++axis) {
        held->shape[axis] = static_cast<std::int64_t>(whole.extents[axis]);
        held->strides[axis] = static_cast<std::int64_t>(whole.strides[axis] / whole.element_size);
    }
    const bool numbered = type == kDLCUDA || type == kDLROCM;
    held->tensor = {.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                    .manager_ctx = held.get(),
                    .deleter =
                        [](DLManagedTensorVersioned* self) {
                            delete static_cast<detail::exported<Owner>*>(self->manager_ctx);
                        },
                    .flags = 0,
                    .dl_tensor = {.data = const_cast<void*>(whole.data),
                                  .device = {type, numbered ? device : 0},
                                  .ndim = whole.rank,
                                  .dtype = dlpack_type<typename Owner::value_type>,
                                  .shape = held->shape,
                                  .strides = held->strides,
                                  .byte_offset = 0}};
    return &held.release()->tensor;
}

/// Owns another library's tensor. It is an operand for `copy` and `fill`. Its destructor waits for
/// the work that ferry knows of, and for its stream, and then calls the tensor's deleter.
template <element T, int Rank, space Space = space::device> class dlpack_tensor {
public:
    /// For rank 0, a flat view of one element.
    using view_type =
        std::conditional_t<Rank == 0, basic_view<T, Space>, grid_view<T, Rank, Space>>;

    /// `s` is the stream that the producer was told of. If this throws, you keep the tensor.
    explicit dlpack_tensor(DLManagedTensorVersioned* tensor, const stream& s = detail::no_stream,
                           call_site site = {}) {
        const detail::region whole = detail::imported_region(
            tensor, dlpack_type<std::remove_const_t<T>>, Rank, Space, !std::is_const_v<T>, site);
        auto* const data = static_cast<T*>(const_cast<void*>(whole.data));
        if constexpr (Rank == 0) {
            view_ = view_type(data, 1);
        } else {
            view_ = view_type(data, whole.extents, whole.strides);
        }
        storage_ = detail::import_memory(
            whole, tensor,
            [](void* self) {
                auto* const mine = static_cast<DLManagedTensorVersioned*>(self);
                if (mine->deleter != nullptr) mine->deleter(mine);
            },
            s, site);
    }

    /// Waits as an owner's does.
    [[nodiscard]] view_type view(call_site site = {}) const& {
        if constexpr (detail::host_reaches<Space>) storage_.wait_if_busy(site);
        return peek();
    }
    view_type on(const stream& s = detail::no_stream, call_site site = {}) const& {
        detail::declare(detail::region_of(*this), s, site);
        return peek();
    }
    void done_on(const stream& s = detail::no_stream, call_site site = {}) const {
        detail::end_declaration(detail::region_of(*this), s, site);
    }
    void view() const&& = delete;                                 // ferry: name the owner
    template <class... Args> void on(Args&&...) const&& = delete; // ferry: name the owner
    void on(const stream&&) const& = delete;                      // ferry: name the stream

private:
    friend struct detail::access;
    [[nodiscard]] view_type peek() const noexcept {
        return storage_.get() != nullptr ? view_ : view_type();
    }
    [[nodiscard]] const detail::storage& store() const noexcept { return storage_; }

    view_type view_;
    detail::storage storage_;
};

template <element T, int Rank, space Space = space::device>
[[nodiscard]] dlpack_tensor<T, Rank, Space> from_dlpack(DLManagedTensorVersioned* tensor,
                                                        const stream& s = detail::no_stream,
                                                        call_site site = {}) {
    return dlpack_tensor<T, Rank, Space>(tensor, s, site);
}

} // namespace ferry::inline FERRY_ABI
