#pragma once

#include <ferry/detail/device_iterator.hpp>
#include <ferry/detail/view_calls.hpp>

namespace ferry::inline FERRY_ABI::detail {

template <class From, class To>
concept adds_const = std::same_as<From, To> || std::same_as<const From, To>;

/// It looks like a vector, but its elements may be on a device: `cuda::buffer` and
/// `rmm::device_uvector` have a stream, and `thrust::device_vector` has a pointer of its own kind.
template <class Range>
concept device_container = requires(Range& range) {
    requires requires { range.stream(); } ||
                 !std::is_pointer_v<std::decay_t<decltype(range.data())>>;
    range.data();
};

/// A sized contiguous range.
template <class Range>
concept contiguous = !device_container<Range> && requires(Range& range) {
    requires std::is_pointer_v<decltype(std::data(range))>;
    requires std::contiguous_iterator<decltype(std::begin(range))>;
    { std::size(range) } -> std::convertible_to<std::size_t>;
};

template <class Range>
concept plain_range =
    contiguous<Range> && declared_space<std::remove_cvref_t<Range>> == space::host;

template <class Range>
using range_element = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>;

template <class T, space Space> region describe(basic_view<T, Space> view, block* owner) noexcept {
    region flat;
    flat.data = static_cast<const void*>(view.data());
    flat.owner = owner;
    flat.where = Space;
    flat.writable = !std::is_const_v<T>;
    flat.rank = 1;
    flat.element_size = flat.strides[0] = sizeof(T);
    flat.extents[0] = view.size();
    return flat;
}

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// A pointer and a size that borrow memory in space `Space`. Pass it to kernels by value. The
/// host's access through it never waits.
template <class T, space Space>
class basic_view : public detail::view_calls<basic_view<T, Space>, basic_view<T, Space>,
                                             basic_view<const T, Space>, Space> {
public:
    using element_type = T;
    using value_type = std::remove_const_t<T>;
    using const_view_type = basic_view<const T, Space>;
    static constexpr space memory_space = Space;

    basic_view() = default;

    /// Takes the space on trust; `as_device` and its kin check it.
    FERRY_HOST_DEVICE constexpr explicit basic_view(T* data, std::size_t size) noexcept
        : data_(data), size_(size) {}

    template <detail::adds_const<T> Other, space From>
        requires detail::space_converts<From, Space>
    FERRY_HOST_DEVICE constexpr basic_view(basic_view<Other, From> other) noexcept
        : data_(other.data()), size_(other.size()) {}

    template <class Range>
        requires(Space == space::host) && detail::plain_range<Range> &&
                    detail::adds_const<detail::range_element<Range>, T> &&
                    (!std::same_as<std::remove_const_t<Range>, basic_view>)
    constexpr basic_view(Range& range) : data_(std::data(range)), size_(std::size(range)) {}

    template <detail::gpu_owner Owner>
        requires(Space == space::device)
    basic_view(const Owner&, detail::pass_x_on_s_to_a_kernel_or_use_launch = {}) = delete;
    template <class Other>
        requires(Space == space::device)
    basic_view(basic_view<Other, space::host>,
               detail::a_kernel_cannot_reach_plain_host_memory_use_to_device = {}) = delete;

    [[nodiscard]] FERRY_HOST_DEVICE constexpr basic_view unsynchronized() const noexcept {
        return *this;
    }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr detail::data_result<T, Space> data() const& noexcept {
        return data_;
    }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr T* data() const&& noexcept { return data_; }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr std::size_t size() const noexcept { return size_; }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr bool empty() const noexcept { return size_ == 0; }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr std::size_t size_bytes() const noexcept {
        return size_ * sizeof(T);
    }

    FERRY_HOST_DEVICE constexpr T& operator[](detail::count index) const noexcept {
        detail::check_reach<Space>(index.site);
        return data_[detail::view_index(index, size_)];
    }

    /// A device view's iterators are for kernels.
    [[nodiscard]] FERRY_HOST_DEVICE constexpr auto begin(call_site site = {}) const noexcept {
        if constexpr (detail::host_reaches<Space>) {
            detail::check_reach<Space>(site);
            return data_;
        } else {
            return detail::device_iterator<T>(data_, site);
        }
    }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr auto end(call_site site = {}) const noexcept {
        return begin(site) + static_cast<std::ptrdiff_t>(size_);
    }

    [[nodiscard]] FERRY_HOST_DEVICE constexpr basic_view subspan(detail::count offset,
                                                                 detail::count length) const {
        detail::check_part(offset, length, size_);
        return basic_view(data_ + offset.value, length.value);
    }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr basic_view subspan(detail::count offset) const {
        return subspan(offset, {offset.value < size_ ? size_ - offset.value : 0, offset.site});
    }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr basic_view first(detail::count length) const {
        return subspan({0, length.site}, length);
    }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr basic_view last(detail::count length) const {
        return subspan({length.value < size_ ? size_ - length.value : 0, length.site}, length);
    }

    /// Fetches one element. Blocks.
    [[nodiscard]] value_type read(detail::count index, stream_ref s = {}) const {
        if (index.value >= size_) detail::throw_bad_index(index, size_);
        struct alignas(T) bytes {
            unsigned char all[sizeof(T)];
        };
        detail::temporary<bytes> room;
        auto* const value = reinterpret_cast<value_type*>(room.get().all);
        detail::copy(Space == space::device    ? copy_kind::device_to_host
                     : Space == space::managed ? copy_kind::automatic
                                               : copy_kind::host_to_host,
                     detail::describe(basic_view<value_type, space::host>(value, 1)),
                     detail::describe(subspan(index, 1)), s, index.site);
        return *std::launder(value);
    }

private:
    T* data_ = nullptr;
    std::size_t size_ = 0;
};

template <class T> using host_view = basic_view<T, space::host>;
template <class T> using pinned_view = basic_view<T, space::pinned>;
template <class T> using device_view = basic_view<T, space::device>;
template <class T> using managed_view = basic_view<T, space::managed>;

} // namespace ferry::inline FERRY_ABI

template <class T, ferry::space Space>
inline constexpr bool std::ranges::enable_borrowed_range<ferry::basic_view<T, Space>> = true;
