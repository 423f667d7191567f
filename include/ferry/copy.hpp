#pragma once

#include <ferry/file.hpp>

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// The kind of a copy follows from its two types.
template <class Dst, class Src>
inline constexpr copy_kind copy_kind_v = detail::explain_refusal<Dst, Src>();

template <host_memory Dst, host_memory Src>
inline constexpr copy_kind copy_kind_v<Dst, Src> = copy_kind::host_to_host;

template <device_memory Dst, host_memory Src>
inline constexpr copy_kind copy_kind_v<Dst, Src> = copy_kind::host_to_device;

template <host_memory Dst, device_memory Src>
inline constexpr copy_kind copy_kind_v<Dst, Src> = copy_kind::device_to_host;

template <device_memory Dst, device_memory Src>
inline constexpr copy_kind copy_kind_v<Dst, Src> = copy_kind::device_to_device;

template <memory Dst, memory Src>
    requires managed_memory<Dst> || managed_memory<Src>
inline constexpr copy_kind copy_kind_v<Dst, Src> = copy_kind::automatic;

class batch;

} // namespace ferry::inline FERRY_ABI

namespace ferry::inline FERRY_ABI::detail {

void run(const batch& copies, stream_ref s, call_site site);

struct copy_fn {
    template <class Dst, class Src>
        requires(!std::same_as<std::remove_cvref_t<Dst>, batch>)
    void operator()(Dst&& dst, Src&& src, stream_ref s = {}, call_site site = {}) const {
        if constexpr (in_file<Dst> || in_file<Src>) {
            detail::with_file_operands(
                std::forward<Dst>(dst), std::forward<Src>(src),
                [&](const region& memory, const file_range& part, bool reads_file) {
                    detail::copy(memory, part, reads_file, s, site);
                });
        } else if constexpr (copyable<Dst, Src> && destination<Dst>) {
            detail::copy(copy_kind_v<Dst, Src>, detail::region_of(dst), detail::region_of(src), s,
                         site);
        } else {
            explain_refusal<Dst, Src>();
        }
    }

    void operator()(const batch& copies, stream_ref s = {}, call_site site = {}) const {
        run(copies, s, site);
    }
};

struct fill_fn {
    template <destination Dst>
    void operator()(Dst&& dst, const value_t<Dst>& value, stream_ref s = {},
                    call_site site = {}) const {
        detail::fill(detail::region_of(dst), __builtin_addressof(value), s, site);
    }

    template <class Dst, class... Rest>
        requires(!destination<Dst>)
    void operator()(Dst&&, Rest&&...) const {
        explain_refusal<Dst>();
    }
};

void prefetch(const region& range, space to, stream_ref s, call_site site);
void advise(const region& range, advice hint, call_site site);

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

// These are objects so that argument-dependent lookup cannot turn a call into std::copy.

/// `copy(dst, src [, stream])` and `copy(batch [, stream])`. With no stream it is done on return.
/// With one it runs in that stream's order, and is done with plain host memory and files on return.
inline constexpr detail::copy_fn copy{};

/// `fill(dst, value [, stream])` writes the exact bits of `value`. It waits as `copy` does.
inline constexpr detail::fill_fn fill{};

/// Moves pages to `space::host`, or to the stream's device for `space::device`, ahead of their use.
/// It waits as `copy` does.
template <managed_memory Range>
void prefetch(Range&& range, space to, stream_ref s = {}, call_site site = {}) {
    detail::prefetch(detail::region_of(range), to, s, site);
}

/// Never waits.
template <managed_memory Range> void advise(Range&& range, advice hint, call_site site = {}) {
    detail::advise(detail::region_of(range), hint, site);
}

} // namespace ferry::inline FERRY_ABI
