#pragma once

#include "base/footprint.hpp"
#include "memory/block.hpp"

#include <ferry/detail/region.hpp>

namespace ferry::inline FERRY_ABI::detail {

/// What is really at a region's address.
struct operand_info {
    /// Pages locked behind a plain range are `pinned` here, and only pageable memory is `host`.
    typed_pointer at;
    block* owner = nullptr;
    space claimed = space::host;
    bool partly_locked = false;
    std::size_t bytes = 0; ///< From its first to just past its last, gaps included.

    [[nodiscard]] byte_range range() const noexcept { return range_at(at.address, bytes); }
    /// Whether it may be touched only during the call (rule 4).
    [[nodiscard]] bool plain() const noexcept { return claimed == space::host; }
    [[nodiscard]] bool pageable() const noexcept { return at.where == space::host; }
    [[nodiscard]] bool on_device() const noexcept { return at.where == space::device; }
    [[nodiscard]] bool on_device_other_than(int device) const noexcept {
        return on_device() && at.device != device;
    }
    /// For messages: its label, or else its role.
    [[nodiscard]] std::string name(std::string_view role) const;
};

/// One side of an operation.
struct operand : operand_info {
    block_ref looked_up = nullptr;    ///< Holds `owner`, if that was found by address.
    const footprint* parts = nullptr; ///< Set if it stands for many ranges of a batch.

    [[nodiscard]] footprint touched() const { return parts != nullptr ? *parts : range(); }
    /// Whether a device can touch any of it, as things are now.
    [[nodiscard]] bool reachable() const;
};

/// The region's own rows, in both strides.
[[nodiscard]] shape rows_of(const region& r) noexcept;

/// The copy that puts its elements in a dense buffer, in row-major order.
[[nodiscard]] shape packing_of(const region& r) noexcept;

/// Throws if the region is not where it claims, runs past its block, or has lost its owner.
[[nodiscard]] operand resolve(const region& r, const shape& rows, std::string_view role);
[[nodiscard]] inline operand resolve(const region& r, std::string_view role) {
    return resolve(r, rows_of(r), role);
}

/// So many bytes, for `resolve`.
inline region bytes_region(const void* data, space where, std::size_t bytes) noexcept {
    return {data, nullptr, where, true, 1, 1, {bytes}, {1}};
}

/// Throws if any byte is among a destination's rows twice.
void require_distinct(const shape& written);

} // namespace ferry::inline FERRY_ABI::detail
