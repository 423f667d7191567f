#pragma once

#include "base/shape.hpp"

#include <gsl/assert>

namespace ferry::inline FERRY_ABI::detail {

/// The way in which the host fills or drains a buffer for one side of a copy: from pageable memory,
/// a file, or the user's function.
class host_side {
public:
    struct traits {
        bool is_source;
        std::size_t unit = 1;           ///< It is cut only at multiples of so many bytes.
        std::size_t effort = 1;         ///< What a byte costs a thread, where memcpy's is 1.
        std::size_t min_part_bytes = 0; ///< If each call has a cost of its own.
        bool concurrent = true;         ///< Whether several threads may work on it at once.
        const char* route = nullptr;    ///< For the profile, if not the one that the memory takes.
    };

    explicit host_side(const traits& given) noexcept : is(given) {}
    host_side(host_side&&) = delete;
    virtual ~host_side() = default;

    /// Throws if it can tell that the copy would fail. The host may read its operands by now.
    virtual void prepare() const {}
    /// Copies `rows` between the dense `buffer` and this side's bytes from `offset` on. If the
    /// destination `is_cold` it may go around the caches, and then gives true.
    virtual bool exchange(std::byte* buffer, std::size_t offset, const shape& rows,
                          bool is_cold) const = 0;

    const traits is;
};

/// One that has no gaps: its bytes are the other side's elements in row-major order.
class dense_side : public host_side {
public:
    using host_side::host_side;

private:
    virtual void exchange_flat(std::span<std::byte> buffer, std::size_t offset) const = 0;

    bool exchange(std::byte* buffer, std::size_t offset, const shape& rows,
                  bool /*is_cold*/) const final {
        Expects(rows.flat());
        exchange_flat({buffer, rows.width}, offset);
        return false;
    }
};

} // namespace ferry::inline FERRY_ABI::detail
