#pragma once

#include <ferry/owning_span.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// How a grid is laid out. `padded | column_major` pads the columns.
enum class layout : std::uint8_t {
    row_major = 0,
    padded = 1, ///< Rows start 256 bytes apart, or a multiple that is a whole number of elements.
    column_major = 2,
    padded_column_major = 3,
};
inline constexpr layout row_major = layout::row_major;
inline constexpr layout padded = layout::padded;
inline constexpr layout column_major = layout::column_major;

constexpr layout operator|(layout a, layout b) noexcept {
    return static_cast<layout>(static_cast<int>(a) | static_cast<int>(b));
}

/// The distance from one row to the next, as `cudaMallocPitch` gives it.
struct pitch_bytes {
    constexpr explicit pitch_bytes(detail::count n) noexcept : bytes(n) {}
    detail::count bytes;
};

} // namespace ferry::inline FERRY_ABI

namespace ferry::inline FERRY_ABI::detail {

/// The shape of a grid as the user gave it. At most one of `strides` and `pitch` is set.
struct grid_request {
    int rank;
    std::size_t element_size;
    const count* extents;
    layout order = row_major;
    const count* strides = nullptr;
    const count* pitch = nullptr;
};

struct grid_plan {
    std::size_t extents[max_rank] = {};
    std::size_t strides[max_rank] = {}; ///< In bytes.
    std::size_t elements = 0;           ///< To allocate, with the padding.
};

/// Checks a new grid's shape and lays it out.
grid_plan plan_grid(const grid_request& request);
/// The same for existing memory, in which the last element must fit.
grid_plan plan_grid(const grid_request& request, std::size_t available_bytes);

template <int Rank, class Range> auto grid_over(Range& range, const grid_request& request) {
    const auto flat = detail::view_of(range);
    const grid_plan plan = plan_grid(request, flat.size_bytes());
    return detail::part_of(range, grid_view<element_t<Range>, Rank, space_of<Range>>(
                                      flat.data(), plan.extents, plan.strides));
}

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// Sees flat memory as a grid, and checks that the last element fits. Never waits.
template <detail::borrowable_flat Range, int Rank>
[[nodiscard]] auto as_grid(Range&& range, const detail::count (&extents)[Rank],
                           layout order = row_major) {
    return detail::grid_over<Rank>(range, {Rank, sizeof(detail::value_t<Range>), extents, order});
}

/// The same with strides in elements.
template <detail::borrowable_flat Range, int Rank>
[[nodiscard]] auto as_grid(Range&& range, const detail::count (&extents)[Rank],
                           const detail::count (&strides)[Rank]) {
    return detail::grid_over<Rank>(range,
                                   {Rank, sizeof(detail::value_t<Range>), extents, {}, strides});
}

/// The same for pitched rows.
template <detail::borrowable_flat Range, int Rank>
    requires(Rank >= 2)
[[nodiscard]] auto as_grid(Range&& range, const detail::count (&extents)[Rank], pitch_bytes pitch) {
    return detail::grid_over<Rank>(
        range, {Rank, sizeof(detail::value_t<Range>), extents, {}, nullptr, &pitch.bytes});
}

/// An `owning_span` with a shape. It allocates, waits and frees as that does.
template <class T, int Rank, allocator_for<T> Alloc> class owning_grid {
    using count = detail::count;
    using flat_type = owning_span<T, Alloc>;

public:
    using element_type = T;
    using value_type = T;
    using allocator_type = Alloc;
    static constexpr space memory_space = flat_type::memory_space;
    using view_type = grid_view<T, Rank, memory_space>;
    using const_view_type = grid_view<const T, Rank, memory_space>;
    [[nodiscard]] static constexpr int rank() noexcept { return Rank; }

    owning_grid() = default;

    /// `({extents...} [, layout] [, value | no_init] [, stream] [, allocator])`
    template <class... Rest>
        requires std::constructible_from<flat_type, count, Rest...>
    owning_grid(const count (&extents)[Rank], layout order, Rest&&... rest)
        : owning_grid(inside{}, detail::plan_grid({Rank, sizeof(T), extents, order}),
                      extents[0].site, std::forward<Rest>(rest)...) {}

    template <class... Rest>
        requires std::constructible_from<flat_type, count, Rest...>
    explicit owning_grid(const count (&extents)[Rank], Rest&&... rest)
        : owning_grid(extents, row_major, std::forward<Rest>(rest)...) {}

    owning_grid(const owning_grid&) = delete;            // ferry: use clone() or std::move
    owning_grid& operator=(const owning_grid&) = delete; // ferry: use clone() or std::move
    owning_grid(owning_grid&& other) noexcept
        : flat_(std::move(other.flat_)), view_(std::exchange(other.view_, {})) {}
    owning_grid& operator=(owning_grid&& other) noexcept {
        owning_grid(std::move(other)).swap(*this);
        return *this;
    }
    ~owning_grid() = default;

    void swap(owning_grid& other) noexcept {
        flat_.swap(other.flat_);
        std::swap(view_, other.view_);
    }
    friend void swap(owning_grid& a, owning_grid& b) noexcept { a.swap(b); }

    void reset() noexcept {
        flat_.reset();
        view_ = {};
    }

    /// The elements, without the padding.
    [[nodiscard]] std::size_t size() const noexcept { return view_.size(); }
    [[nodiscard]] std::size_t size_bytes() const noexcept { return size() * sizeof(T); }
    [[nodiscard]] bool empty() const noexcept { return view_.empty(); }
    [[nodiscard]] std::size_t extent(count axis) const { return view_.extent(axis); }
    [[nodiscard]] std::size_t stride(count axis) const { return view_.stride(axis); }
    [[nodiscard]] std::size_t stride_bytes(count axis) const { return view_.stride_bytes(axis); }

    [[nodiscard]] int device_id() const noexcept
        requires detail::gpu_reaches<memory_space>
    {
        return flat_.device_id();
    }

    void label(std::string_view name) { flat_.label(name); }
    [[nodiscard]] std::string_view label() const noexcept { return flat_.label(); }
    void wait(call_site site = {}) const { flat_.wait(site); }

    // These wait on a pinned or managed owner.

    [[nodiscard]] T* const& data(call_site site = {}) { return ready(site).data(); }
    [[nodiscard]] const T* const& data(call_site site = {}) const {
        return const_cast<const T* const&>(ready(site).data());
    }
    [[nodiscard]] view_type view(call_site site = {}) & { return ready(site); }
    [[nodiscard]] const_view_type view(call_site site = {}) const& { return ready(site); }

    template <detail::integer... Rest> T& operator()(count first, Rest... rest) {
        return element_at(first, rest...);
    }
    template <detail::integer... Rest> const T& operator()(count first, Rest... rest) const {
        return element_at(first, rest...);
    }

    // These never wait. A part of a pinned or managed owner is a `waiting_view`.

    [[nodiscard]] view_type unsynchronized() & noexcept { return peek(); }
    [[nodiscard]] const_view_type unsynchronized() const& noexcept { return peek(); }

    [[nodiscard]] auto flat(call_site site = {}) & { return part(peek().flat(site)); }
    [[nodiscard]] auto flat(call_site site = {}) const& { return part(peek().flat(site)); }
    [[nodiscard]] auto transposed() & noexcept { return part(peek().transposed()); }
    [[nodiscard]] auto transposed() const& noexcept { return part(peek().transposed()); }
    template <class... Cuts> [[nodiscard]] auto slice(Cuts... cuts) & {
        return part(peek().slice(cuts...));
    }
    template <class... Cuts> [[nodiscard]] auto slice(Cuts... cuts) const& {
        return part(peek().slice(cuts...));
    }

    /// See `owning_span::on`.
    view_type on(const stream& s = detail::no_stream, call_site site = {}) & {
        flat_.on(s, site);
        return view_;
    }
    const_view_type on(const stream& s = detail::no_stream, call_site site = {}) const& {
        flat_.on(s, site);
        return view_;
    }
    const_view_type read_on(const stream& s = detail::no_stream, call_site site = {}) const& {
        return on(s, site);
    }
    void done_on(const stream& s = detail::no_stream, call_site site = {}) const {
        flat_.done_on(s, site);
    }

    void unsynchronized() const&& = delete;                            // ferry: name the owner
    void flat() const&& = delete;                                      // ferry: name the owner
    void transposed() const&& = delete;                                // ferry: name the owner
    template <class... Cuts> void slice(Cuts...) const&& = delete;     // ferry: name the owner
    template <class... Args> void view(Args&&...) const&& = delete;    // ferry: name the owner
    template <class... Args> void on(Args&&...) const&& = delete;      // ferry: name the owner
    template <class... Args> void read_on(Args&&...) const&& = delete; // ferry: name the owner
    void on(const stream&&) & = delete;                                // ferry: name the stream
    void on(const stream&&) const& = delete;                           // ferry: name the stream
    void read_on(const stream&&) const& = delete;                      // ferry: name the stream
    void on(stream_ref, call_site = {}) const& = delete;      // ferry: use stream::borrow(raw)
    void read_on(stream_ref, call_site = {}) const& = delete; // ferry: use stream::borrow(raw)

    /// A copy with the same layout.
    [[nodiscard]] owning_grid clone(stream_ref s = {}, call_site site = {}) const {
        return owning_grid(inside{}, flat_.clone(s, site), detail::describe(view_));
    }

private:
    friend struct detail::access;

    /// Keeps the constructors below from matching a user's braces.
    struct inside {
        explicit inside() = default;
    };

    template <class... Rest>
    owning_grid(inside tag, const detail::grid_plan& plan, call_site site, Rest&&... rest)
        : owning_grid(tag, flat_type(count{plan.elements, site}, std::forward<Rest>(rest)...),
                      plan) {}

    template <class Shape>
    owning_grid(inside, flat_type flat, const Shape& shape) noexcept
        : flat_(std::move(flat)),
          view_(detail::access::peek(flat_).data(), shape.extents, shape.strides) {}

    [[nodiscard]] const detail::storage& store() const noexcept {
        return detail::access::store(flat_);
    }
    [[nodiscard]] view_type peek() noexcept { return view_; }
    [[nodiscard]] const_view_type peek() const noexcept { return view_; }

    template <class View> [[nodiscard]] auto part(View view) const noexcept {
        return detail::part_of(*this, view);
    }

    void check(int axis, const count& index) const {
        if (index.value >= extent(axis)) detail::throw_bad_index(index, extent(axis), label());
    }

    [[nodiscard]] const view_type& ready(call_site site) const {
        (void)flat_.data(site);
        return view_;
    }

    template <class... Rest> [[nodiscard]] T& element_at(count first, Rest... rest) const {
        static_assert(detail::host_reaches<memory_space>,
                      "ferry: the host cannot index device memory; use to_host(), or pass "
                      "it to launch or for_each_index");
        int axis = 0;
        check(axis, first);
        (check(++axis, {rest, first.site}), ...);
        T& element = view_(first, rest...); // before the wait, which would make it load all again
        (void)ready(first.site);
        return element;
    }

    flat_type flat_;
    view_type view_;
};

template <class T, int Rank> using host_grid = owning_grid<T, Rank, host_allocator<T>>;
template <class T, int Rank> using pinned_grid = owning_grid<T, Rank, pinned_allocator<T>>;
template <class T, int Rank> using device_grid = owning_grid<T, Rank, device_allocator<T>>;
template <class T, int Rank> using managed_grid = owning_grid<T, Rank, managed_allocator<T>>;

} // namespace ferry::inline FERRY_ABI
