#pragma once

#include <ferry/grid.hpp>

namespace ferry::inline FERRY_ABI::detail {

template <class T, space Space> struct load_fn {
    using allocator = basic_allocator<T, Space>;

    [[nodiscard]] auto operator()(path_ref path, stream_ref s = {}, call_site site = {}) const {
        const file_range whole = open_to_load(path, sizeof(T), s, site);
        return filled(owning_span<T, allocator>({whole.bytes / sizeof(T), site}, no_init, home(s)),
                      whole, s, site);
    }

    template <int Rank>
    [[nodiscard]] auto operator()(path_ref path, const count (&extents)[Rank], stream_ref s = {},
                                  call_site site = {}) const {
        const file_range whole = open_to_load(path, sizeof(T), s, site);
        require_shape(whole, extents, Rank, sizeof(T));
        return filled(owning_grid<T, Rank, allocator>(extents, no_init, home(s)), whole, s, site);
    }

private:
    static const stream& home(stream_ref s) noexcept {
        return Space == space::host ? no_stream : access::owned(s);
    }

    template <class Owner>
    static Owner filled(Owner result, const file_range& whole, stream_ref s, call_site site) {
        detail::copy(detail::region_of(result), whole, true, s, site, "load");
        if constexpr (Space != space::host) access::store(result).initialised_on(s, site);
        return result;
    }
};

struct save_fn {
    template <class Range>
        requires(!std::invocable<Range&, file&>)
    void operator()(path_ref path, Range&& source, stream_ref s = {}, call_site site = {}) const {
        if constexpr (memory<Range>) {
            const count n(detail::view_of(source).size(), site);
            const auto write = [&](const file& f) {
                const auto whole = f.as<value_t<Range>>({0, site}, n);
                detail::copy(detail::region_of(source), access::store(whole), false, s, site,
                             "save");
            };
            (*this)(path, write, site);
        } else {
            explain_refusal<Range>();
        }
    }

    template <std::invocable<file&> Function>
    void operator()(path_ref path, Function&& write, call_site site = {}) const {
        const file replacement(path, file_mode::replace, site);
        file given(replacement.state_); // which the function may move from
        std::forward<Function>(write)(given);
        replacement.commit(site);
    }
};

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// `load<T [, space]>(path [, {extents}] [, stream])` gives a span, or a dense row-major grid, that
/// holds all of a file. It waits as `to_device` does.
template <element T, space Space = space::device> inline constexpr detail::load_fn<T, Space> load{};

/// `save(path, source [, stream])` writes memory, and `save(path, function)` whatever `function(f)`
/// copies to the file `f`. Either replaces the old file whole or not at all, and blocks until the
/// new one is on the disk.
inline constexpr detail::save_fn save{};

} // namespace ferry::inline FERRY_ABI
