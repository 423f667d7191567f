#pragma once

#include <ferry/detail/region.hpp>

FERRY_EXPORT namespace ferry {

template <class T, space S> class basic_view;

namespace detail {

template <class From, class To>
concept adds_const = std::same_as<From, To> || std::same_as<const From, To>;

/// A sized contiguous range.
template <class R>
concept contiguous = requires(R& range) {
    requires std::is_pointer_v<decltype(std::data(range))>;
    requires std::contiguous_iterator<decltype(std::begin(range))>;
    { std::size(range) } -> std::convertible_to<std::size_t>;
};

template <class R>
concept plain_range = contiguous<R> && declared_space<std::remove_cvref_t<R>> == space::host;

template <class R>
using range_element = std::remove_pointer_t<decltype(std::data(std::declval<R&>()))>;

template <class T, space S>
region describe(basic_view<T, S> view, block* owner = nullptr) noexcept {
    region flat;
    flat.data = view.data();
    flat.owner = owner;
    flat.where = S;
    flat.writable = !std::is_const_v<T>;
    flat.rank = 1;
    flat.element_size = flat.strides[0] = sizeof(T);
    flat.extents[0] = view.size();
    return flat;
}

} // namespace detail

/// A pointer and a size that borrow memory in space `S`. Pass it to kernels by value. Never waits.
template <class T, space S> class basic_view {
public:
    using element_type = T;
    using value_type = std::remove_const_t<T>;
    static constexpr space memory_space = S;

    basic_view() = default;

    /// Takes the space on trust; `as_device` and its kin check it.
    FERRY_HOST_DEVICE constexpr explicit basic_view(T* data, std::size_t size) noexcept
        : data_(data), size_(size) {}

    template <detail::adds_const<T> U, space From>
        requires detail::space_converts<From, S>
    FERRY_HOST_DEVICE constexpr basic_view(basic_view<U, From> other) noexcept
        : data_(other.data()), size_(other.size()) {}

    template <class R>
        requires(S == space::host) && detail::plain_range<R> &&
                    detail::adds_const<detail::range_element<R>, T> &&
                    (!std::same_as<std::remove_const_t<R>, basic_view>)
    constexpr basic_view(R& range) : data_(std::data(range)), size_(std::size(range)) {}

    [[nodiscard]] FERRY_HOST_DEVICE constexpr T* data() const noexcept { return data_; }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr std::size_t size() const noexcept { return size_; }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr bool empty() const noexcept { return size_ == 0; }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr std::size_t size_bytes() const noexcept {
        return size_ * sizeof(T);
    }

    FERRY_HOST_DEVICE constexpr T& operator[](detail::count index) const noexcept {
        detail::check_view_index<S == space::device>(index, size_);
        return data_[index.value];
    }

    [[nodiscard]] FERRY_HOST_DEVICE constexpr T* begin() const noexcept
        requires detail::host_reaches<S>
    {
        return data_;
    }
    [[nodiscard]] FERRY_HOST_DEVICE constexpr T* end() const noexcept
        requires detail::host_reaches<S>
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
    basic_view on(const stream& s = detail::no_stream, detail::call_site site = {}) const
        requires detail::gpu_reaches<S>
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

} // namespace ferry

template <class T, ferry::space S>
inline constexpr bool std::ranges::enable_borrowed_range<ferry::basic_view<T, S>> = true;

template <class T>
struct gsl::details::is_std_array_oracle<ferry::device_view<T>> : std::true_type {};
