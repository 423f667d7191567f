#pragma once

// The operands of transform, gather, scatter and to_device_jagged, with their types erased.

#include <ferry/detail/region.hpp>

namespace ferry::inline FERRY_ABI::detail {

/// The user's function, over the user's range.
struct element_loop {
    const void* state;
    /// Makes, or takes, the `n` dense `elements` for the range's from `first` on.
    void (*run)(const void* state, std::size_t first, std::size_t n, void* elements);
    std::size_t size;
    std::size_t element_size; ///< Of the range.
    const region* memory;     ///< The range, if it is contiguous.
    bool is_source;
    bool concurrent;
};

struct index_list {
    region memory;
    /// A negative index wraps, so it fails every upper bound.
    void (*widen)(const void* indices, std::size_t first, std::size_t n, std::size_t* out);
    bool is_signed;
};

struct list_range {
    struct list {
        const void* data;
        std::size_t size;
    };
    const void* state;
    void (*read)(const void* state, std::size_t first, std::size_t n, list* out);
    std::size_t size;
    bool is_reachable; ///< A device can write the lists.
};

inline constexpr std::size_t lists_per_block = 256;
/// One for each block of lists, of which the last is never full, and one for the end.
constexpr std::size_t starts_for(std::size_t lists) noexcept { return lists / lists_per_block + 2; }

void transform(const region& memory, const element_loop& loop, stream_ref s, call_site site);
void move_indexed(const region& dense, const region& table, const index_list& indices, bool gathers,
                  stream_ref s, call_site site);
std::size_t count_lists(const list_range& lists, std::size_t* starts, std::size_t max_offset,
                        stream_ref s, call_site site);
void upload_lists(const region& values, const region& offsets, const list_range& lists,
                  const std::size_t* starts, stream_ref s, call_site site);

template <class Iterator> Iterator advanced(const Iterator& begin, std::size_t n) {
    return begin + static_cast<std::iter_difference_t<Iterator>>(n);
}

} // namespace ferry::inline FERRY_ABI::detail
