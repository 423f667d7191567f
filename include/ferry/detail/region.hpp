#pragma once

#include <ferry/stream.hpp>

FERRY_EXPORT namespace ferry {

/// The most axes that a grid may have.
inline constexpr int max_rank = 6;

namespace detail {

struct block;

/// One operand with its type erased. The templates end here and the compiled library begins.
struct region { // NOLINT(cppcoreguidelines-pro-type-member-init)
    const void* data = nullptr;
    block* owner = nullptr; ///< Null for a view, whose block is found by address.
    space where = space::host;
    bool writable = false;
    int rank = 0;
    std::size_t element_size = 0;
    // Only `rank` of each are set, since zeroing the rest would show in small copies.
    std::size_t extents[max_rank];
    std::size_t strides[max_rank]; ///< In bytes.
};

void copy(copy_kind kind, const region& dst, const region& src, const stream_arg& s,
          call_site site);
void fill(const region& dst, const void* value, const stream_arg& s, call_site site);
/// Notes that work about to be queued on `s` uses the region, and orders `s` after its birth.
void declare(const region& used, const stream& s, call_site site);

} // namespace detail
} // namespace ferry
