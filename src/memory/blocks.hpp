#pragma once

// The life of a block: which cache or supplier it comes from, and where it goes when released.

#include "memory/stream_cache.hpp"

#include <ferry/allocator.hpp>

namespace ferry::detail {

/// Ends an owner's hold on a block. Its memory is not reused under work in flight (rule 5).
struct release {
    void operator()(block* memory) const noexcept;
};
using owned_block = std::unique_ptr<block, release>;

[[noreturn]] void throw_bad_count(const count& n, std::size_t element_size);

/// The size in bytes of `n` elements; throws if `n` is negative or the size impossible.
inline std::size_t byte_size(const count& n, std::size_t element_size) {
    // Far past any machine, and far enough from SIZE_MAX that rounding up cannot wrap.
    constexpr std::size_t max_bytes = std::size_t{1} << 60;
    std::size_t bytes = 0;
    if (__builtin_mul_overflow(n.value, element_size, &bytes) || bytes > max_bytes || n.negative) {
        throw_bad_count(n, element_size);
    }
    return bytes;
}

/// With a `home` the block is pooled, and a device block is usable only in that stream's order.
/// During a capture on `home` it belongs to the graph as well.
owned_block allocate_block(const allocation_params& place, std::size_t bytes, stream_cache* home);

/// A block for ferry's own use: usable at once, and released without waiting. Null if the
/// memory is refused.
owned_block try_allocate_scratch(space where, int device, std::size_t bytes);

/// Starts to track memory that is not ferry's own.
owned_block adopt_block(std::unique_ptr<lender> owner, place start, std::size_t bytes,
                        stream_cache* home);

/// A block with no memory, which remembers an empty span's device, stream and label.
owned_block empty_block(space where, int device, stream_cache* home);

/// Keeps ferry's own memory from reuse until the graph being captured is gone too.
void share_with_graph(block& memory, const timeline& capturing);

/// Orders the stream, or with none the host, after all that may still use the block: rule 5's work.
void come_after_uses(block& memory, timeline* line);

/// Whether the memory is known to hold zeros.
inline bool is_fresh(const block& memory) noexcept {
    return memory.generation == 1 &&
           (memory.from == supplier::pages || memory.from == supplier::locked);
}

} // namespace ferry::detail
