#pragma once

#include <ferry/copy.hpp>
#include <ferry/detail/storage.hpp>

namespace ferry::inline FERRY_ABI::detail {

/// Enough of an iterator for a range-based `for` to get as far as a static_assert, and no more.
template <class T> struct no_iterator {
    T& operator*() const;
    void operator++();
    bool operator==(const no_iterator&) const = default;
};

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// Asks for elements that are left uninitialised.
struct no_init_t {
    explicit no_init_t() = default;
};
inline constexpr no_init_t no_init{};

/// Owns `size()` elements in the allocator's space, and frees them in its destructor.
///
/// Made with no stream it is ready on return, and its destructor may wait for the device. Made on
/// a stream it is pooled, and neither end waits. Whatever lets the host touch pinned or managed
/// elements first waits for the work that ferry knows to use them.
template <class T, allocator_for<T> Alloc> class owning_span {
    static_assert(detail::explain_element<T>());
    using count = detail::count;

public:
    using element_type = T;
    using value_type = T;
    using size_type = std::size_t;
    using allocator_type = Alloc;
    static constexpr space memory_space = detail::declared_space<Alloc>;
    using view_type = basic_view<T, memory_space>;
    using const_view_type = basic_view<const T, memory_space>;

    owning_span() = default;

    explicit owning_span(count n, const stream& s = detail::no_stream,
                         const Alloc& allocator = Alloc())
        : owning_span(n, detail::temporary<T>().get(), s, allocator) {}
    owning_span(count n, const T& value, const stream& s = detail::no_stream,
                const Alloc& allocator = Alloc())
        : allocator_(allocator), storage_(spec(), n, __builtin_addressof(value), s) {}
    owning_span(count n, no_init_t, const stream& s = detail::no_stream,
                const Alloc& allocator = Alloc())
        : allocator_(allocator), storage_(spec(), n, nullptr, s) {}

    owning_span(count n, const Alloc& allocator) : owning_span(n, detail::no_stream, allocator) {}
    owning_span(count n, const T& value, const Alloc& allocator)
        : owning_span(n, value, detail::no_stream, allocator) {}
    owning_span(count n, no_init_t, const Alloc& allocator)
        : owning_span(n, no_init, detail::no_stream, allocator) {}

    /// For a wrapper. A native handle is never kept, so with one the span has no stream.
    template <std::same_as<stream_ref> Ref>
    owning_span(count n, Ref s, const Alloc& allocator = Alloc())
        : owning_span(n, detail::access::owned(s), allocator) {}
    template <class Init = T, std::same_as<stream_ref> Ref>
    owning_span(count n, const Init& init, Ref s, const Alloc& allocator = Alloc())
        : owning_span(n, init, detail::access::owned(s), allocator) {}

    template <std::same_as<native_stream> Raw, class... Rest>
    owning_span(count, Raw, const Rest&...) = delete; // ferry: use stream::borrow(raw)

    owning_span(const owning_span&) = delete;            // ferry: use clone() or std::move
    owning_span& operator=(const owning_span&) = delete; // ferry: use clone() or std::move
    owning_span(owning_span&& other) noexcept
        // NOLINTNEXTLINE(performance-move-constructor-init): the source may allocate again
        : allocator_(other.allocator_), storage_(std::move(other.storage_)),
          data_(std::exchange(other.data_, nullptr)) {}
    owning_span& operator=(owning_span&& other) noexcept {
        owning_span(std::move(other)).swap(*this);
        return *this;
    }
    ~owning_span() = default;

    void swap(owning_span& other) noexcept {
        if constexpr (std::is_move_assignable_v<Alloc>) {
            std::swap(allocator_, other.allocator_);
        } else { // such as std::pmr::polymorphic_allocator
            const Alloc mine = allocator_;
            replace_allocator(other.allocator_);
            other.replace_allocator(mine);
        }
        storage_.swap(other.storage_);
        std::swap(data_, other.data_);
    }
    friend void swap(owning_span& a, owning_span& b) noexcept { a.swap(b); }

    /// Frees the memory, as the destructor does.
    void reset() noexcept {
        storage_ = {};
        data_ = nullptr;
    }

    [[nodiscard]] std::size_t size() const noexcept { return storage_.size(); }
    [[nodiscard]] std::size_t size_bytes() const noexcept { return size() * sizeof(T); }
    [[nodiscard]] std::size_t capacity() const noexcept { return storage_.capacity(); }
    [[nodiscard]] bool empty() const noexcept { return size() == 0; }
    [[nodiscard]] Alloc get_allocator() const noexcept { return allocator_; }

    /// The device that it was made on, or its allocator's while it has neither memory nor a stream.
    [[nodiscard]] int device_id() const noexcept
        requires detail::gpu_reaches<memory_space>
    {
        return storage_.device() != current_device ? storage_.device() : spec().params.device;
    }

    /// Names the span in errors and reports.
    void label(std::string_view name) { storage_.set_label(memory_space, name); }
    [[nodiscard]] std::string_view label() const noexcept { return storage_.label(); }

    /// Blocks until the work that ferry queued on this memory, and declared work, is done.
    void wait(call_site site = {}) const { storage_.wait(site); }

    // These wait on a pinned or managed owner.

    [[nodiscard]] detail::data_result<T, memory_space> data(call_site site = {}) {
        return ready(site);
    }
    [[nodiscard]] detail::data_result<const T, memory_space> data(call_site site = {}) const {
        return const_cast<const T* const&>(ready(site));
    }
    [[nodiscard]] view_type view(call_site site = {}) & { return view_type(ready(site), size()); }
    [[nodiscard]] const_view_type view(call_site site = {}) const& {
        return const_view_type(ready(site), size());
    }

    T& operator[](count index) { return *element_at(index); }
    const T& operator[](count index) const { return *element_at(index); }

    [[nodiscard]] T* begin(call_site site = {})
        requires detail::host_reaches<memory_space>
    {
        return data(site);
    }
    [[nodiscard]] T* end(call_site site = {})
        requires detail::host_reaches<memory_space>
    {
        return data(site) + size();
    }
    [[nodiscard]] const T* begin(call_site site = {}) const
        requires detail::host_reaches<memory_space>
    {
        return data(site);
    }
    [[nodiscard]] const T* end(call_site site = {}) const
        requires detail::host_reaches<memory_space>
    {
        return data(site) + size();
    }

    detail::no_iterator<T> begin() const
        requires(memory_space == space::device)
    {
        static_assert(detail::never<T>, "ferry: the host cannot iterate over device memory; use "
                                        "to_vector(d), or for_each_index");
        return {};
    }
    detail::no_iterator<T> end() const
        requires(memory_space == space::device)
    {
        return {};
    }

    // These never wait. A part of a pinned or managed owner is a `waiting_view`.

    [[nodiscard]] view_type unsynchronized() & noexcept { return peek(); }
    [[nodiscard]] const_view_type unsynchronized() const& noexcept { return peek(); }

    [[nodiscard]] auto first(count n) & { return whole().first(n); }
    [[nodiscard]] auto last(count n) & { return whole().last(n); }
    [[nodiscard]] auto subspan(count offset) & { return whole().subspan(offset); }
    [[nodiscard]] auto subspan(count offset, count n) & { return whole().subspan(offset, n); }
    [[nodiscard]] auto first(count n) const& { return whole().first(n); }
    [[nodiscard]] auto last(count n) const& { return whole().last(n); }
    [[nodiscard]] auto subspan(count offset) const& { return whole().subspan(offset); }
    [[nodiscard]] auto subspan(count offset, count n) const& { return whole().subspan(offset, n); }

    /// The view for kernels that ferry does not launch itself, which may be kept. Never blocks.
    /// Until `done_on(s)`, every wait and host access also waits for all the work on `s`.
    view_type on(const stream& s = detail::no_stream, call_site site = {}) & {
        return declared(peek(), s, site);
    }
    const_view_type on(const stream& s = detail::no_stream, call_site site = {}) const& {
        return declared(peek(), s, site);
    }
    const_view_type read_on(const stream& s = detail::no_stream, call_site site = {}) const& {
        return on(s, site);
    }
    /// Promises that no later work on `s` uses a view from `on(s)`. Never blocks.
    void done_on(const stream& s = detail::no_stream, call_site site = {}) const {
        detail::end_declaration(detail::region_of(*this), s, site);
    }

    void unsynchronized() const&& = delete;                            // ferry: name the owner
    template <class... Args> void view(Args&&...) const&& = delete;    // ferry: name the owner
    template <class... Args> void first(Args&&...) const&& = delete;   // ferry: name the owner
    template <class... Args> void last(Args&&...) const&& = delete;    // ferry: name the owner
    template <class... Args> void subspan(Args&&...) const&& = delete; // ferry: name the owner
    template <class... Args> void on(Args&&...) const&& = delete;      // ferry: name the owner
    template <class... Args> void read_on(Args&&...) const&& = delete; // ferry: name the owner
    void on(const stream&&) & = delete;                                // ferry: name the stream
    void on(const stream&&) const& = delete;                           // ferry: name the stream
    void read_on(const stream&&) const& = delete;                      // ferry: name the stream
    void on(stream_ref, call_site = {}) const& = delete;      // ferry: use stream::borrow(raw)
    void read_on(stream_ref, call_site = {}) const& = delete; // ferry: use stream::borrow(raw)

    /// Fetches one element. Blocks.
    [[nodiscard]] T read(count index, stream_ref s = {}) const {
        check(index);
        return peek().read(index, s);
    }

    [[nodiscard]] owning_span clone(stream_ref s = {}, call_site site = {}) const {
        return owning_span(allocator_, storage_.clone(spec(), s, site));
    }

    // These come after every recorded use. If they throw, the span is as it was.

    void reserve(count n, const stream& s = detail::no_stream) {
        storage_.reserve(spec(), n, s);
        data_ = pointer();
    }
    void resize(count n, const stream& s = detail::no_stream) {
        resize(n, detail::temporary<T>().get(), s);
    }
    void resize(count n, const T& value, const stream& s = detail::no_stream) {
        storage_.resize(spec(), n, __builtin_addressof(value), s);
        data_ = pointer();
    }
    void resize(count n, no_init_t, const stream& s = detail::no_stream) {
        storage_.resize(spec(), n, nullptr, s);
        data_ = pointer();
    }
    template <std::same_as<native_stream> Raw>
    void resize(count, Raw) = delete; // ferry: use stream::borrow(raw)

    /// Neither keeps the elements nor initialises them.
    void resize_discard(count n, const stream& s = detail::no_stream) {
        storage_.resize_discard(spec(), n, s);
        data_ = pointer();
    }
    void shrink_to_fit(const stream& s = detail::no_stream, call_site site = {}) {
        storage_.shrink_to_fit(spec(), s, site);
        data_ = pointer();
    }

private:
    friend struct detail::access;

    owning_span(const Alloc& allocator, detail::storage storage) noexcept
        : allocator_(allocator), storage_(std::move(storage)) {}

    [[nodiscard]] detail::allocation_spec spec() const noexcept {
        return detail::spec_for(allocator_);
    }
    [[nodiscard]] const detail::storage& store() const noexcept { return storage_; }
    [[nodiscard]] T* pointer() const noexcept { return static_cast<T*>(storage_.data()); }
    [[nodiscard]] view_type peek() noexcept { return view_type(data_, size()); }
    [[nodiscard]] const_view_type peek() const noexcept { return const_view_type(data_, size()); }

    [[nodiscard]] detail::part_t<view_type> whole() noexcept {
        return detail::part_of(*this, peek());
    }
    [[nodiscard]] detail::part_t<const_view_type> whole() const noexcept {
        return detail::part_of(*this, peek());
    }

    [[nodiscard]] T* const& ready([[maybe_unused]] call_site site) const {
        if constexpr (detail::both_reach<memory_space>) {
            storage_.wait_if_busy(site);
        }
        return data_;
    }

    void check(count index) const {
        if (index.value >= size()) detail::throw_bad_index(index, size(), label());
    }

    [[nodiscard]] T* element_at(count index) const {
        static_assert(detail::host_reaches<memory_space>,
                      "ferry: the host cannot index device memory; use read(i) or to_host(), or "
                      "pass it to launch or for_each_index");
        check(index);
        T* const element = data_ + index.value;
        (void)ready(index.site);
        return element;
    }

    template <class View> View declared(View view, const stream& s, call_site site) const {
        static_assert(detail::gpu_reaches<memory_space>,
                      "ferry: a kernel cannot reach plain host memory; use pinned_span or "
                      "to_device()");
        detail::declare(detail::describe(view, storage_.get()), s, site);
        return view;
    }

    void replace_allocator(const Alloc& allocator) noexcept {
        allocator_.~Alloc();
        ::new (static_cast<void*>(__builtin_addressof(allocator_))) Alloc(allocator);
    }

    Alloc allocator_;
    detail::storage storage_;
    T* data_ = pointer(); ///< The same as `storage_` holds, with its type.
};

template <class T, allocator_for<T> Alloc = host_allocator<T>>
    requires(detail::declared_space<Alloc> == space::host ||
             detail::declared_space<Alloc> == space::pinned)
using host_span = owning_span<T, Alloc>;

template <class T, allocator_for<T> Alloc = device_allocator<T>>
    requires(detail::declared_space<Alloc> == space::device ||
             detail::declared_space<Alloc> == space::managed)
using device_span = owning_span<T, Alloc>;

template <class T> using pinned_span = host_span<T, pinned_allocator<T>>;
template <class T> using managed_span = device_span<T, managed_allocator<T>>;

} // namespace ferry::inline FERRY_ABI
