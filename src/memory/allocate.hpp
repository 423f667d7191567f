#pragma once

// The life of a block: which arena or origin it comes from, and where it goes when its owner ends.

#include "memory/out_of_memory.hpp"

#include <ferry/allocator.hpp>

namespace ferry::inline FERRY_ABI::detail {

/// Ends an owner's hold on a block. Its memory is not reused under work in flight (rule 5).
struct deallocate_block {
    void operator()(block* memory) const noexcept;
};
/// A live block.
using owned_block = std::unique_ptr<block, deallocate_block>;

[[noreturn]] void throw_bad_count(const count& n, std::size_t element_size);

/// The size in bytes of `n` elements; throws if `n` is negative or the size impossible.
inline std::size_t byte_size(const count& n, std::size_t element_size) {
    std::size_t bytes = 0;
    if (__builtin_mul_overflow(n.value, element_size, &bytes) || bytes > max_size_bytes ||
        n.negative)
        throw_bad_count(n, element_size);
    return bytes;
}

/// With a `home` the block is pooled, and a device block is usable only in that stream's order.
/// During a capture on `home` it belongs to the graph as well, if the user's call named that
/// stream.
owned_block allocate_block(const allocation_params& params, std::size_t bytes, stream_arena* home,
                           bool home_is_named = true);

/// Starts to track memory that is not ferry's own, and is ready after the work on `ready_on` if
/// there is one. It takes `owner` only if it does not throw.
owned_block adopt_block(std::unique_ptr<external_owner>& owner, typed_pointer start,
                        std::size_t bytes, stream_arena* home, stream_state* ready_on);

/// A block with no memory, which remembers an empty span's device, stream and label.
owned_block empty_block(space where, int device, stream_arena* home);

/// Ends one graph's hold on a block, whose launches are done. Never waits.
void release_from_graph(block& memory, stream_id queue) noexcept;

/// Orders the stream, or with none the host, after all that may still use the block: rule 5's work.
void come_after_uses(block& memory, stream_state* stream);

} // namespace ferry::inline FERRY_ABI::detail
