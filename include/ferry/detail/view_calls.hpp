#pragma once

// What flat views, grid views and waiting views have in common.

#include <ferry/detail/region.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

template <class T, space Space> class basic_view;
template <class T, int Rank, space Space> class grid_view;

} // namespace ferry::inline FERRY_ABI

namespace ferry::inline FERRY_ABI::detail {

template <class T, space Space>
region describe(basic_view<T, Space> view, block* owner = nullptr) noexcept;
template <class T, int Rank, space Space>
region describe(const grid_view<T, Rank, Space>& view, block* owner = nullptr) noexcept;

template <class Range>
concept owner = requires(Range& r) { access::peek(r); };

template <class Range>
concept gpu_owner = owner<const Range> && gpu_reaches<Range::memory_space>;

// Parameters of deleted constructors. nvcc shows no comment in its error, but it shows these.
struct pass_x_on_s_to_a_kernel_or_use_launch {};
struct a_kernel_cannot_reach_plain_host_memory_use_to_device {};

/// The calls that tie the memory of a `Self` to streams. `View` is its plain view.
template <class Self, class View, class ConstView, space Space> class view_calls {
public:
    /// This view, for kernels on `s`. See `owning_span::on`.
    View on(const stream& s = no_stream, call_site site = {}) const
        requires gpu_reaches<Space>
    {
        declare(detail::describe(plain()), s, site);
        return plain();
    }
    ConstView read_on(const stream& s = no_stream, call_site site = {}) const
        requires gpu_reaches<Space>
    {
        return ConstView(plain()).on(s, site);
    }
    void on(const stream&&) const = delete;      // ferry: name the stream
    void read_on(const stream&&) const = delete; // ferry: name the stream

    /// For memory that has no owner, or a view of all of one. See `owning_span::done_on`.
    void done_on(const stream& s = no_stream, call_site site = {}) const
        requires gpu_reaches<Space>
    {
        end_declaration(detail::describe(plain()), s, site);
    }

    /// Blocks until the work that ferry queued on this memory, and declared work, is done.
    void wait(call_site site = {}) const
        requires gpu_reaches<Space>
    {
        wait_for(detail::describe(plain()), site);
    }

private:
    friend Self;
    view_calls() = default;

    [[nodiscard]] View plain() const noexcept {
        return static_cast<const Self&>(*this).unsynchronized();
    }
};

} // namespace ferry::inline FERRY_ABI::detail
