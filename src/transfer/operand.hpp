#pragma once

#include "memory/block.hpp"

#include <ferry/detail/region.hpp>

namespace ferry::detail {

/// A region once ferry has found out what is really at its address.
struct operand {
    /// Pages locked behind a plain range are `pinned` here, and only pageable memory is `host`.
    place at;
    block* owner = nullptr;
    space claimed = space::host;
    bool partly_locked = false;
    std::size_t bytes = 0; ///< From its first to just past its last, gaps included.

    [[nodiscard]] std::span<const std::byte> range() const noexcept { return {at.address, bytes}; }
    /// Whether it may be touched only during the call (rule 4).
    [[nodiscard]] bool plain() const noexcept { return claimed == space::host; }
    [[nodiscard]] bool pageable() const noexcept { return at.where == space::host; }
    [[nodiscard]] bool on_device() const noexcept { return at.where == space::device; }
    /// Whether a device can touch any of it, as things are now.
    [[nodiscard]] bool reachable() const noexcept;
    /// For messages: its label, or else its role.
    [[nodiscard]] std::string name(std::string_view role) const;
};

/// The region's own rows, in both strides.
[[nodiscard]] shape rows_of(const region& r) noexcept;

/// Throws if the region is not where it claims, runs past its block, or has lost its owner.
[[nodiscard]] operand resolve(const region& r, const shape& rows, std::string_view role);
[[nodiscard]] inline operand resolve(const region& r, std::string_view role) {
    return resolve(r, rows_of(r), role);
}

/// For plain memory, whose pages may have been locked or unlocked since.
[[nodiscard]] operand resolve_again(const operand& old, std::string_view role);

[[noreturn, gnu::cold, gnu::noinline]] void throw_stale(const block* gone, std::string_view role);

} // namespace ferry::detail
