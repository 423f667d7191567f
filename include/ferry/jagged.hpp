#pragma once

#include <ferry/detail/sources.hpp>
#include <ferry/owning_span.hpp>

namespace ferry::inline FERRY_ABI::detail {

/// Each list is contiguous host memory that outlives the expression that names it.
template <class Lists>
concept list_of_lists = host_range<Lists> && contiguous<std::ranges::range_reference_t<Lists&>> &&
                        outlives_call<std::ranges::range_reference_t<Lists&>>;

template <class Iterator>
void read_lists(const void* begin, std::size_t first, std::size_t n, list_range::list* out) {
    auto next = detail::advanced(*static_cast<const Iterator*>(begin), first);
    for (std::size_t i = 0; i < n; ++i, ++next) {
        auto&& list = *next;
        out[i] = {std::data(list), static_cast<std::size_t>(std::size(list))};
    }
}

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// Lists of different lengths, end to end. List `i` is `values` from `offsets[i]` up to
/// `offsets[i + 1]`.
template <class T, class Offset = std::size_t> struct jagged {
    device_span<T> values;
    device_span<Offset> offsets;

    /// The number of lists.
    [[nodiscard]] std::size_t size() const noexcept {
        return offsets.empty() ? 0 : offsets.size() - 1;
    }
};

/// Uploads a range of lists, such as a vector of vectors or of strings. It waits as `to_device`
/// does.
template <std::integral Offset = std::size_t, class Lists>
[[nodiscard]] auto to_device_jagged(Lists&& lists, stream_ref s = {}, call_site site = {}) {
    static_assert(detail::list_of_lists<Lists> && detail::integer<Offset>,
                  "ferry::to_device_jagged takes a sized random-access range of contiguous lists "
                  "on the host, and no list may be a temporary owner");
    using list = std::ranges::range_reference_t<Lists&>;
    using T = detail::value_t<list>;
    constexpr bool is_reachable = detail::space_of<list> != space::host;
    if constexpr (is_reachable) {
        for (auto&& one : lists) detail::wait_for(detail::region_of(one), site);
    }
    const auto begin = std::ranges::begin(lists);
    const auto n = static_cast<std::size_t>(std::ranges::size(lists));
    const detail::list_range erased{static_cast<const void*>(__builtin_addressof(begin)),
                                    detail::read_lists<std::remove_const_t<decltype(begin)>>, n,
                                    is_reachable};
    constexpr auto max_offset =
        ~std::size_t{0} >> (8 * (sizeof(std::size_t) - sizeof(Offset)) + std::is_signed_v<Offset>);
    host_span<std::size_t> starts({detail::starts_for(n), site}, no_init);
    const std::size_t total = detail::count_lists(erased, starts.data(), max_offset, s, site);

    jagged<T, Offset> result{device_span<T>({total, site}, no_init, s),
                             device_span<Offset>({n + 1, site}, no_init, s)};
    detail::upload_lists(detail::region_of(result.values), detail::region_of(result.offsets),
                         erased, starts.data(), s, site);
    detail::access::store(result.values).initialised_on(s, site);
    detail::access::store(result.offsets).initialised_on(s, site);
    return result;
}

} // namespace ferry::inline FERRY_ABI
