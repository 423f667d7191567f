#pragma once

#include "base/footprint.hpp"
#include "memory/block.hpp"

#include <functional>
#include <map>

namespace ferry::inline FERRY_ABI::detail {

/// Finds a block by address. It changes only when memory comes from upstream or goes back:
/// within a segment, it asks the arena.
///
/// ferry's own blocks never overlap. An external one may lie in any other: a user's allocator may
/// carve up a span, `pin` may lock a part of one, and two imported tensors may share memory.
class block_index {
public:
    void insert(block& memory);
    void erase(const block& memory) noexcept;

    /// The innermost block that holds all of the range; or else one that holds its start. An
    /// external block counts only while it is live, since the memory outlives it. In a free range
    /// of a segment it gives the segment.
    [[nodiscard]] block_ref find(byte_range range) const;
    /// For a caller that owns the allocation at the address, if ferry's allocators made it.
    [[nodiscard]] block* find_own(const void* address) const noexcept;
    [[nodiscard]] std::vector<block_ref> external_within(const footprint& memory) const;

    [[nodiscard]] bool has_external() const noexcept { return has_external_; }

    void set_label(block& memory, std::string_view label);
    void set_segment(block& memory, std::unique_ptr<segment> split);
    /// Visits with the index locked, so `visit` must not block.
    void for_each(const std::function<void(block&)>& visit) const;

    // A forked child goes on using host spans, so it must not inherit the lock held.
    void before_fork() noexcept { lock_.lock(); }
    void after_fork(bool in_child) noexcept;

private:
    /// Blocks that do not overlap each other. The first layer has ferry's own.
    using layer = std::multimap<std::uintptr_t, block*>;

    mutable spin_lock lock_;
    std::vector<layer> layers_{1};
    std::atomic<bool> has_external_ = false;
};

} // namespace ferry::inline FERRY_ABI::detail
