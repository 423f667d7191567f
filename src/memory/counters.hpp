#pragma once

#include <ferry/system.hpp>

#include <atomic>

namespace ferry::detail {

/// The bytes of one space. A stream's cache counts what is in use from it by itself.
class counters {
public:
    [[nodiscard]] static counters& of(space where) noexcept;

    void add_in_use(std::size_t bytes) noexcept { in_use_ += bytes; }
    void remove_in_use(std::size_t bytes) noexcept { in_use_ -= bytes; }
    void add_reserved(std::size_t bytes) noexcept;
    void remove_reserved(std::size_t bytes) noexcept { reserved_ -= bytes; }

    [[nodiscard]] memory_stats read() const noexcept { return {in_use_, reserved_, peak_}; }

private:
    std::atomic<std::size_t> in_use_ = 0;
    std::atomic<std::size_t> reserved_ = 0;
    std::atomic<std::size_t> peak_ = 0;
};

} // namespace ferry::detail
