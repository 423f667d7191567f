#pragma once

#include <ferry/owning_span.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// A mirror with a pinned span and a device span.
struct separate {};
/// A mirror with one pinned span, which kernels reach over the bus.
struct zero_copy {};

/// The same elements on the host and on the device, kept in step by `upload` and `download`.
/// Under `zero_copy` those move nothing, but order and wait just the same.
template <class T, class Mode = separate>
    requires std::same_as<Mode, separate> || std::same_as<Mode, zero_copy>
class mirror {
    using count = detail::count;
    static constexpr bool has_two = std::same_as<Mode, separate>;

public:
    using value_type = T;

    mirror() = default;

    /// `(n [, value | no_init] [, stream])`. Both sides are initialised.
    template <class... Rest>
        requires std::constructible_from<pinned_span<T>, count, const Rest&...>
    explicit mirror(count n, const Rest&... rest) : host_(n, rest...) {
        if constexpr (has_two) device_ = device_span<T>(n, rest...);
    }

    [[nodiscard]] std::size_t size() const noexcept { return host_.size(); }
    [[nodiscard]] std::size_t size_bytes() const noexcept { return host_.size_bytes(); }
    [[nodiscard]] std::size_t capacity() const noexcept { return host_.capacity(); }
    [[nodiscard]] bool empty() const noexcept { return host_.empty(); }
    [[nodiscard]] int device_id() const noexcept { return gpu_side(*this).device_id(); }

    /// An owner, so it waits before the host touches it. Resize the mirror, not this.
    [[nodiscard]] pinned_span<T>& host() & noexcept { return host_; }
    [[nodiscard]] const pinned_span<T>& host() const& noexcept { return host_; }

    /// Never waits.
    [[nodiscard]] device_view<T> device() & { return gpu_side(*this).unsynchronized(); }
    [[nodiscard]] device_view<const T> device() const& { return gpu_side(*this).unsynchronized(); }

    /// See `owning_span::on`.
    device_view<T> on(const stream& s = detail::no_stream, call_site site = {}) & {
        return gpu_side(*this).on(s, site);
    }
    device_view<const T> on(const stream& s = detail::no_stream, call_site site = {}) const& {
        return gpu_side(*this).on(s, site);
    }
    device_view<const T> read_on(const stream& s = detail::no_stream, call_site site = {}) const& {
        return on(s, site);
    }
    void done_on(const stream& s = detail::no_stream, call_site site = {}) const {
        gpu_side(*this).done_on(s, site);
    }

    void host() const&& = delete;                                      // ferry: name the owner
    void device() const&& = delete;                                    // ferry: name the owner
    template <class... Args> void on(Args&&...) const&& = delete;      // ferry: name the owner
    template <class... Args> void read_on(Args&&...) const&& = delete; // ferry: name the owner
    void on(const stream&&) & = delete;                                // ferry: name the stream
    void on(const stream&&) const& = delete;                           // ferry: name the stream
    void read_on(const stream&&) const& = delete;                      // ferry: name the stream
    void on(stream_ref, call_site = {}) const& = delete;      // ferry: use stream::borrow(raw)
    void read_on(stream_ref, call_site = {}) const& = delete; // ferry: use stream::borrow(raw)

    // These wait as `copy` does.

    void upload(stream_ref s = {}, call_site site = {}) {
        ferry::copy(gpu_side(*this), host_, s, site);
    }
    void download(stream_ref s = {}, call_site site = {}) {
        ferry::copy(host_, gpu_side(*this), s, site);
    }
    void upload(count offset, count n, stream_ref s = {}) {
        ferry::copy(device().subspan(offset, n), host_.subspan(offset, n), s, n.site);
    }
    void download(count offset, count n, stream_ref s = {}) {
        ferry::copy(host_.subspan(offset, n), device().subspan(offset, n), s, n.site);
    }

    // These act on both sides as `owning_span`'s do. If they throw, the size is as it was.

    void reserve(count n, const stream& s = detail::no_stream) {
        each([&](auto& side) { side.reserve(n, s); });
    }
    void resize(count n, const stream& s = detail::no_stream) {
        resize(n, detail::temporary<T>().get(), s);
    }
    void resize(count n, const T& value, const stream& s = detail::no_stream) {
        const host_span<T> kept({1, n.site}, value); // `value` may be an element, which moves
        resize_each(n, s, [&](auto& side) { side.resize(n, kept[0], s); });
    }
    void resize(count n, no_init_t, const stream& s = detail::no_stream) {
        resize_each(n, s, [&](auto& side) { side.resize(n, no_init, s); });
    }
    template <std::same_as<native_stream> Raw>
    void resize(count, Raw) = delete; // ferry: use stream::borrow(raw)
    void resize_discard(count n, const stream& s = detail::no_stream) { resize(n, no_init, s); }
    void shrink_to_fit(const stream& s = detail::no_stream, call_site site = {}) {
        each([&](auto& side) { side.shrink_to_fit(s, site); });
    }

    void wait(call_site site = {}) const {
        host_.wait(site);
        device_.wait(site);
    }
    void label(std::string_view name) {
        each([&](auto& side) { side.label(name); });
    }
    [[nodiscard]] std::string_view label() const noexcept { return host_.label(); }
    void swap(mirror& other) noexcept { std::swap(*this, other); }
    void reset() noexcept { *this = {}; }

private:
    template <class Self> static auto& gpu_side(Self& self) noexcept {
        if constexpr (has_two) {
            return self.device_;
        } else {
            return self.host_;
        }
    }

    template <class Function> void each(Function action) {
        if constexpr (has_two) action(device_);
        action(host_);
    }

    /// With room on both sides first, running out of memory cannot leave them unequal.
    template <class Function> void resize_each(count n, const stream& s, Function action) {
        reserve(n, s);
        each(action);
    }

    pinned_span<T> host_;
    device_span<T> device_; // stays empty under zero_copy
};

} // namespace ferry::inline FERRY_ABI
