#pragma once

#include "base/bytes.hpp"

#include <memory>

namespace ferry::inline FERRY_ABI::detail {

/// Uninitialised plain memory, aligned for any element and for a direct read.
class page_buffer {
public:
    static constexpr std::size_t alignment = 4 * KiB;

    explicit page_buffer(std::size_t bytes)
        : room_(std::make_unique_for_overwrite<std::byte[]>(bytes + alignment)) {}

    [[nodiscard]] std::byte* data() const noexcept {
        return room_.get() + -bits_of(room_.get()) % alignment;
    }

private:
    std::unique_ptr<std::byte[]> room_;
};

} // namespace ferry::inline FERRY_ABI::detail
