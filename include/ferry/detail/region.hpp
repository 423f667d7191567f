#pragma once

#include <ferry/stream.hpp>

namespace ferry::inline FERRY_ABI::detail {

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

void copy(copy_kind kind, const region& dst, const region& src, stream_ref s, call_site site);
void fill(const region& dst, const void* value, stream_ref s, call_site site);
/// Notes that work about to be queued on `s` uses the region, and orders `s` after its allocation.
void declare(const region& used, const stream& s, call_site site);

} // namespace ferry::inline FERRY_ABI::detail
