#include "memory/counters.hpp"

#include <array>

namespace ferry::detail {

counters& counters::of(space where) noexcept {
    static constinit std::array<counters, 4> all;
    return all[static_cast<std::size_t>(where)];
}

void counters::add_reserved(std::size_t bytes) noexcept {
    const std::size_t now = reserved_ += bytes;
    std::size_t peak = peak_;
    while (peak < now && !peak_.compare_exchange_weak(peak, now)) {
    }
}

} // namespace ferry::detail
