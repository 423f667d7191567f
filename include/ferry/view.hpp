#pragma once

#include <ferry/detail/region.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

template <class T, space Space> class basic_view;

} // namespace ferry::inline FERRY_ABI

namespace ferry::inline FERRY_ABI::detail {

template <class From, class To>
concept adds_const = std::same_as<From, To> || std::same_as<const From, To>;

/// A sized contiguous range.
template <class Range>
concept contiguous = requires(Range& range) {
    requires std::is_pointer_v<decltype(std::data(range))>;
    requires std::contiguous_iterator<decltype(std::begin(range))>;
    { std::size(range) } -> std::convertible_to<std::size_t>;
};

template <class Range>
concept plain_range =
    contiguous<Range> && declared_space<std::remove_cvref_t<Range>> == space::host;

template <class Range>
using range_element = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>;

template <class T, space Space>
region describe(basic_view<T, Space> view, block* owner = nullptr) noexcept {
    region flat;
    flat.data = view.data();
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

/// A pointer and a size that borrow memory in space `Space`. Pass it to kernels by value. Never
/// waits.
template <class T, space Space> class basic_view {
public:
    using element_type = T;
    using value_type = std::remove_const_t<T>;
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
        detail::check_view_index<Space == space::device>(index, size_);
        return data_[index.value];
    }

    [[nodiscard]] FERRY_HOST_DEVICE constexpr T* begin() const noexcept
        requires detail::host_reaches<Space>
    {
        return data_;
    }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr T* end() const noexcept
        requires detail::host_reaches<Space>
    {
        return data_ + size_;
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

    /// This view, for a kernel about to be launched on `s`. See `owning_span::on`.
    basic_view on(const stream& s = detail::no_stream, call_site site = {}) const
        requires detail::gpu_reaches<Space>
    {
        detail::declare(detail::describe(*this), s, site);
        return *this;
    }
    void on(const stream&&) const = delete; // the stream would be gone before the launch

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
