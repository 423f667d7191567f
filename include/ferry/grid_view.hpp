#pragma once

#include <ferry/view.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// In a slice: the whole axis.
struct all_t {};
inline constexpr all_t all{};

/// In a slice: the indices from `first` up to, but not including, `last`.
struct interval {
    detail::count first;
    detail::count last;
};

} // namespace ferry::inline FERRY_ABI

namespace ferry::inline FERRY_ABI::detail {

template <class Cut>
concept axis_cut = integer<Cut> || std::same_as<Cut, all_t> || std::same_as<Cut, interval>;

/// Anything shaped like std::mdspan over plain pointers.
template <class Mdspan>
concept mdspan_like = requires(const Mdspan& m) {
    typename Mdspan::mapping_type;
    typename Mdspan::extents_type;
    { m.data_handle() } -> std::convertible_to<typename Mdspan::element_type*>;
    m.extent(0);
    m.stride(0);
    requires Mdspan::rank() >= 1;
};

[[noreturn]] void throw_bad_interval(int axis, count first, count last, std::size_t extent);

template <class T, int Rank, space Space>
region describe(const grid_view<T, Rank, Space>& view, block* owner) noexcept {
    region result{view.data(), owner, Space, !std::is_const_v<T>, Rank, sizeof(T), {}, {}};
    for (int axis = 0; axis < Rank; ++axis) {
        result.extents[axis] = view.extent(axis);
        result.strides[axis] = view.stride_bytes(axis);
    }
    return result;
}

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// A pointer with an extent and a stride for each axis. Pass it to kernels by value. The host's
/// access through it never waits.
template <class T, int Rank, space Space>
class grid_view : public detail::view_calls<grid_view<T, Rank, Space>, grid_view<T, Rank, Space>,
                                            grid_view<const T, Rank, Space>, Space> {
    static_assert(Rank >= 1 && Rank <= max_rank, "ferry: a grid has 1 to 6 axes");
    using byte = std::conditional_t<std::is_const_v<T>, const char, char>;

public:
    using element_type = T;
    using value_type = std::remove_const_t<T>;
    using const_view_type = grid_view<const T, Rank, Space>;
    static constexpr space memory_space = Space;
    [[nodiscard]] FERRY_HOST_DEVICE static constexpr int rank() noexcept { return Rank; }

    grid_view() = default;

    /// Takes everything on trust; `as_grid` checks.
    FERRY_HOST_DEVICE constexpr explicit grid_view(T* data, const std::size_t* extents,
                                                   const std::size_t* strides_in_bytes) noexcept
        : data_(data) {
        for (int axis = 0; axis < Rank; ++axis) {
            extents_[axis] = extents[axis];
            strides_[axis] = strides_in_bytes[axis];
        }
    }

    template <detail::adds_const<T> Other, space From>
        requires detail::space_converts<From, Space>
    FERRY_HOST_DEVICE constexpr grid_view(const grid_view<Other, Rank, From>& other) noexcept
        : grid_view(other.data_, other.extents_, other.strides_) {}

    template <detail::gpu_owner Owner>
        requires(Space == space::device)
    grid_view(const Owner&, detail::pass_x_on_s_to_a_kernel_or_use_launch = {}) = delete;
    template <class Other>
        requires(Space == space::device)
    grid_view(const grid_view<Other, Rank, space::host>&,
              detail::a_kernel_cannot_reach_plain_host_memory_use_to_device = {}) = delete;

    [[nodiscard]] FERRY_HOST_DEVICE constexpr grid_view unsynchronized() const noexcept {
        return *this;
    }
    /// A reference, since a grid may have gaps: see `data_result`.
    [[nodiscard]] FERRY_HOST_DEVICE constexpr T* const& data() const& noexcept { return data_; }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr T* data() const&& noexcept { return data_; }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr bool empty() const noexcept { return size() == 0; }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr std::size_t size() const noexcept {
        std::size_t elements = 1;
        for (const std::size_t extent : extents_) elements *= extent;
        return elements;
    }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr std::size_t size_bytes() const noexcept {
        return size() * sizeof(T);
    }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr std::size_t extent(detail::count axis) const {
        return extents_[checked(axis, Rank)];
    }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr std::size_t stride_bytes(detail::count axis) const {
        return strides_[checked(axis, Rank)];
    }
    /// In elements. Throws for a foreign pitch that is no whole number of them.
    [[nodiscard]] FERRY_HOST_DEVICE constexpr std::size_t stride(detail::count axis) const {
        if (stride_bytes(axis) % sizeof(T) != 0) {
            FERRY_REFUSE(detail::throw_misuse(
                "this stride is no whole number of elements. Use stride_bytes().", axis.site));
        }
        return stride_bytes(axis) / sizeof(T);
    }

    template <std::convertible_to<detail::count>... Rest>
        requires(sizeof...(Rest) + 1 == Rank)
    FERRY_HOST_DEVICE T& operator()(detail::count first, Rest... rest) const noexcept {
        detail::check_reach<Space>(first.site);
        int axis = 0;
        std::size_t offset = offset_along(axis, first);
        ((offset += offset_along(++axis, {rest, first.site})), ...);
        return *at(offset);
    }

    FERRY_HOST_DEVICE T& operator[](detail::count index) const noexcept
        requires(Rank == 1)
    {
        return (*this)(index);
    }

    /// The elements as a flat view. Throws unless they lie in row-major order with no gaps.
    [[nodiscard]] FERRY_HOST_DEVICE basic_view<T, Space> flat(call_site site = {}) const {
        (void)site; // a kernel has no use for it
        std::size_t dense = sizeof(T);
        for (int axis = Rank; axis-- != 0 && !empty(); dense *= extents_[axis]) {
            if (extents_[axis] == 1 || strides_[axis] == dense) continue;
            FERRY_REFUSE(detail::throw_misuse(
                "flat: this grid has gaps, or is not row-major. Index it, or use to_vector().",
                site));
        }
        return basic_view<T, Space>(data_, size());
    }

    /// The same elements with the axes in reverse order. Nothing moves.
    [[nodiscard]] FERRY_HOST_DEVICE constexpr grid_view transposed() const noexcept {
        grid_view result = *this;
        for (int axis = 0; axis < Rank; ++axis) {
            result.extents_[axis] = extents_[Rank - 1 - axis];
            result.strides_[axis] = strides_[Rank - 1 - axis];
        }
        return result;
    }

    /// Takes for each axis an index, which drops the axis, or `all`, or an `interval`. Checked.
    template <detail::axis_cut... Cuts>
    [[nodiscard]] FERRY_HOST_DEVICE auto slice(Cuts... cuts) const {
        constexpr int kept = (0 + ... + (detail::integer<Cuts> ? 0 : 1));
        static_assert(sizeof...(Cuts) == Rank, "ferry: slice takes one argument for each axis");
        static_assert(kept > 0, "ferry: a slice keeps at least one axis; use interval{i, i + 1}");
        slicer state{*this};
        (state.cut(cuts), ...);
        return grid_view<T, kept, Space>(at(state.offset), state.extents, state.strides);
    }

    /// Converts to any mdspan whose extents and layout can describe this view, or throws.
    template <detail::mdspan_like Mdspan>
        requires(Mdspan::rank() == Rank) && detail::adds_const<T, typename Mdspan::element_type>
    operator Mdspan() const {
        return to_mdspan<Mdspan>(std::make_index_sequence<Rank>{});
    }

private:
    template <class, int, space> friend class grid_view;

    struct slicer {
        const grid_view& whole;
        int axis = 0;
        int kept = 0;
        std::size_t offset = 0;
        std::size_t extents[Rank] = {};
        std::size_t strides[Rank] = {};

        FERRY_HOST_DEVICE void cut(all_t) { cut(interval{0, whole.extents_[axis]}); }
        FERRY_HOST_DEVICE void cut(interval range) {
            if (range.first.value > range.last.value || range.last.value > whole.extents_[axis]) {
                FERRY_REFUSE(detail::throw_bad_interval(axis, range.first, range.last,
                                                        whole.extents_[axis]));
            }
            extents[kept] = range.last.value - range.first.value;
            strides[kept++] = whole.strides_[axis];
            offset += range.first.value * whole.strides_[axis++];
        }
        template <detail::integer Int> FERRY_HOST_DEVICE void cut(Int index) {
            offset +=
                checked({index, call_site::unknown()}, whole.extents_[axis]) * whole.strides_[axis];
            ++axis;
        }
    };

    FERRY_HOST_DEVICE static constexpr std::size_t checked(detail::count index, std::size_t size) {
        if (index.value >= size) FERRY_REFUSE(detail::throw_bad_index(index, size));
        return index.value;
    }

    [[nodiscard]] FERRY_HOST_DEVICE std::size_t
    offset_along(int axis, const detail::count& index) const noexcept {
        return detail::view_index(index, extents_[axis]) * strides_[axis];
    }

    [[nodiscard]] FERRY_HOST_DEVICE T* at(std::size_t offset) const noexcept {
        return reinterpret_cast<T*>(reinterpret_cast<byte*>(data_) + offset);
    }

    template <class Mdspan, std::size_t... Axis>
    Mdspan to_mdspan(std::index_sequence<Axis...>) const {
        using index = typename Mdspan::extents_type::index_type;
        using mapping = typename Mdspan::mapping_type;
        const auto refuse_unless = [](bool fits) {
            if (fits) return;
            detail::throw_misuse("this mdspan's extents, index type or layout cannot describe the "
                                 "grid. Use dextents<std::size_t, Rank> and layout_stride.",
                                 call_site::unknown());
        };
        refuse_unless(((Mdspan::static_extent(Axis) == std::dynamic_extent ||
                        Mdspan::static_extent(Axis) == extents_[Axis]) &&
                       ...));
        refuse_unless((std::in_range<index>(extents_[Axis] * stride(Axis)) && ...));
        const typename Mdspan::extents_type extents(static_cast<index>(extents_[Axis])...);
        if constexpr (std::constructible_from<mapping, typename Mdspan::extents_type>) {
            const mapping dense(extents);
            refuse_unless(
                empty() ||
                ((extents_[Axis] == 1 || std::cmp_equal(dense.stride(Axis), stride(Axis))) && ...));
            return Mdspan(data_, dense);
        } else {
            auto strides = mapping().strides(); // that library's own array type
            ((strides[Axis] = static_cast<index>(stride(Axis))), ...);
            return Mdspan(data_, mapping(extents, strides));
        }
    }

    T* data_ = nullptr;
    std::size_t extents_[Rank] = {};
    std::size_t strides_[Rank] = {};
};

template <class T, int Rank> using host_grid_view = grid_view<T, Rank, space::host>;
template <class T, int Rank> using pinned_grid_view = grid_view<T, Rank, space::pinned>;
template <class T, int Rank> using device_grid_view = grid_view<T, Rank, space::device>;
template <class T, int Rank> using managed_grid_view = grid_view<T, Rank, space::managed>;

} // namespace ferry::inline FERRY_ABI
