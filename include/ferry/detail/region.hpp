#pragma once

#include <ferry/detail/runtime_calls.hpp>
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
    /// Set for a built-in array, which may be the host's stand-in for a `__device__` variable.
    runtime_lookup find_symbol = nullptr;
};

void copy(copy_kind kind, const region& dst, const region& src, stream_ref s, call_site site);
void fill(const region& dst, const void* value, stream_ref s, call_site site);
/// Notes that work on `s` uses the region from now on, and orders `s` after its allocation.
void declare(const region& used, const stream& s, call_site site);
void end_declaration(const region& used, const stream& s, call_site site);
/// Blocks until the work that ferry knows to use the region is done.
void wait_for(const region& used, call_site site);

/// Rule 6 for one block.
class block_waiter {
public:
    /// It costs one load while nothing is in flight or declared. <atomic> is slow under nvcc.
    FERRY_HOST_DEVICE void wait_if_busy([[maybe_unused]] call_site site) const {
#ifndef FERRY_IN_KERNEL
        if (busy_ != nullptr && __atomic_load_n(busy_, __ATOMIC_ACQUIRE)) [[unlikely]]
            wait_for_block(block_, site.file, site.line);
#endif
    }
    void wait(call_site site) const { wait_for_block(block_, site.file, site.line); }

protected:
    block* block_ = nullptr;
    const bool* busy_ = nullptr;

private:
    static void wait_for_block(block* memory, const char* file, int line);
};

} // namespace ferry::inline FERRY_ABI::detail
