#pragma once

#include <ferry/copy.hpp>

namespace ferry::inline FERRY_ABI::detail {

class batch_state;

} // namespace ferry::inline FERRY_ABI::detail

FERRY_EXPORT namespace ferry::inline FERRY_ABI {

/// Many copies that `copy(batch [, stream])` runs as one, as often as you like. It borrows their
/// operands. The entries are unordered, so none may write what another reads or writes.
class batch {
public:
    batch() noexcept = default;
    batch(batch&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
    batch& operator=(batch other) noexcept {
        std::swap(state_, other.state_);
        return *this;
    }
    /// A run that is still in flight is not disturbed.
    ~batch();

    /// Checks the pair as `copy` does. Copies nothing yet.
    template <class Dst, class Src> batch& add(Dst&& dst, Src&& src, call_site site = {}) {
        if constexpr (memory<Src>) {
            static_assert(detail::outlives_call<Src>,
                          "ferry::batch: the source is a temporary owner; give it a name");
        }
        if constexpr (detail::in_file<Dst> || detail::in_file<Src>) {
            detail::with_file_operands(std::forward<Dst>(dst), std::forward<Src>(src),
                                       [&](const auto&... operands) { append(operands..., site); });
        } else if constexpr (copyable<Dst, Src> && detail::destination<Dst>) {
            append(copy_kind_v<Dst, Src>, detail::region_of(dst), detail::region_of(src), site);
        } else {
            detail::explain_refusal<Dst, Src>();
        }
        return *this;
    }

    [[nodiscard]] std::size_t size() const noexcept;
    [[nodiscard]] bool empty() const noexcept { return size() == 0; }
    void clear() noexcept { *this = {}; }

private:
    friend void detail::run(const batch&, stream_ref, call_site);
    void append(copy_kind kind, detail::region dst, detail::region src, call_site site);
    void append(const detail::region& memory, const detail::file_range& part, bool reads_file,
                call_site site);

    detail::batch_state* state_ = nullptr;
};

} // namespace ferry::inline FERRY_ABI
