#pragma once

#include <ferry/detail/sources.hpp>
#include <ferry/memory.hpp>

namespace ferry::inline FERRY_ABI::detail {

template <class Index>
void widen(const void* indices, std::size_t first, std::size_t n, std::size_t* out) {
    for (std::size_t i = 0; i < n; ++i)
        out[i] = static_cast<std::size_t>(static_cast<const Index*>(indices)[first + i]);
}

template <class Range>
concept index_range = flat_memory<Range> && host_reaches<space_of<Range>> &&
                      std::integral<value_t<Range>> && integer<value_t<Range>>;

template <bool Gathers> struct indexed_fn {
    template <class Dst, class Src, class Indices = std::initializer_list<std::int64_t>>
    void operator()(Dst&& dst, Src&& src, Indices&& indices, stream_ref s = {},
                    call_site site = {}) const {
        if constexpr (!copyable<Dst, Src> || !destination<Dst>) {
            explain_refusal<Dst, Src>();
        } else if constexpr (!host_reaches<space_of<std::conditional_t<Gathers, Src, Dst>>>) {
            static_assert(never<Dst>, "ferry: the table of gather and scatter must be memory that "
                                      "the host can reach; within a device, use for_each_index");
        } else if constexpr (!index_range<Indices>) {
            static_assert(never<Dst>, "ferry: the indices must be contiguous integers that the "
                                      "host can reach, such as a std::vector<int>");
        } else {
            using index = value_t<Indices>;
            const region to = detail::region_of(dst);
            const region from = detail::region_of(src);
            move_indexed(Gathers ? to : from, Gathers ? from : to,
                         {detail::region_of(indices), widen<index>, std::is_signed_v<index>},
                         Gathers, s, site);
        }
    }
};

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

// For grids, `x[i]` below is row `i`. Both wait as a copy of plain host memory does.

/// `gather(dst, table, indices [, stream])` sets `dst[i]` to `table[indices[i]]`.
inline constexpr detail::indexed_fn<true> gather{};
/// `scatter(table, src, indices [, stream])` sets `table[indices[i]]` to `src[i]`. No index may
/// repeat.
inline constexpr detail::indexed_fn<false> scatter{};

} // namespace ferry::inline FERRY_ABI
