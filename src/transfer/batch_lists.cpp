#include "transfer/batch_lists.hpp"

#include "runtime/driver.hpp"
#include "runtime/host_function.hpp"
#include "runtime/timeline.hpp"
#include "transfer/direct.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace ferry::detail {
namespace {

/// What some uploads' sources held at one time, as pieces that the driver reads during its call.
class snapshot {
public:
    /// Copying and comparing more takes as long as the question that it saves.
    static constexpr std::size_t most_bytes = 32 * KiB;
    static constexpr std::size_t most_pieces = 16;

    [[nodiscard]] static bool fits(std::span<const piece> uploads) noexcept {
        std::size_t bytes = 0;
        for (const piece& p : uploads) bytes += p.bytes;
        return uploads.size() <= most_pieces && bytes <= most_bytes;
    }

    snapshot(std::span<const piece> uploads, const std::byte* scratch) noexcept // NOLINT: filled
        : uploads_(uploads), scratch_(scratch) {
        std::byte* next = bytes_.data();
        std::ranges::transform(uploads, pieces_.begin(), [&](const piece& p) {
            std::memcpy(next, p.from(scratch), p.bytes);
            return piece{p.dst, bits_of(std::exchange(next, next + p.bytes)), p.bytes, false, false,
                         true};
        });
    }

    [[nodiscard]] std::span<const piece> pieces() const noexcept {
        return std::span(pieces_).first(uploads_.size());
    }
    [[nodiscard]] bool is_current() const noexcept {
        return std::ranges::equal(uploads_, pieces(), [&](const piece& now, const piece& then) {
            return std::memcmp(now.from(scratch_), then.from(nullptr), now.bytes) == 0;
        });
    }

private:
    std::span<const piece> uploads_;
    const std::byte* scratch_;
    std::array<piece, most_pieces> pieces_;
    std::array<std::byte, most_bytes> bytes_;
};

void queue_upload(const piece& p, std::byte* scratch, stream_handle s) {
    const place src{const_cast<std::byte*>(p.from(scratch)), // NOLINT: only read
                    p.src_is_pageable ? space::host : space::pinned};
    queue_by_driver(copy_kind::host_to_device, {p.to(scratch), space::device, s.device}, src,
                    shape(p.bytes), s);
}

void queue_list(std::span<const piece> list, std::byte* scratch, stream_handle s) {
    check_or_queue_each(driver().copies->copy_list(list, scratch, s), list, scratch, s);
}

/// Before a list of short pinned uploads the driver asks whether the stream is idle, and a yes
/// takes up to a fifth as long as the whole copy. So where the stream was idle last time, a
/// snapshot goes first and the question is asked while it travels. The snapshot stands if the
/// earlier work is done and has left the sources as they were. If not, the list follows it in the
/// stream's order, and no later work can see what it overwrites.
[[gnu::noinline]] bool queue_and_find_idle(std::span<const piece> uploads, std::byte* scratch,
                                           stream_handle s, bool expect_idle) {
    const turn start(s);
    if (!expect_idle) {
        queue_list(uploads, scratch, s);
        return start.event.done();
    }

    const snapshot guess(uploads, scratch);
    queue_list(guess.pieces(), nullptr, s);
    if (start.event.done() && guess.is_current()) return true;
    queue_list(uploads, scratch, s);
    return false;
}

} // namespace

void check_or_queue_each(const status& together, std::span<const piece> pieces, std::byte* scratch,
                         stream_handle s) {
    if (together.code != outcome::unsupported) return check(together);
    for (const piece& p : pieces) {
        p.src_is_pageable ? queue_upload(p, scratch, s)
                          : check(driver().copies->copy_strided(p.to(scratch), p.from(scratch),
                                                                shape(p.bytes), s));
    }
}

void queue_lists(const batch_plan::round& part, std::byte* scratch, stream_handle s,
                 std::atomic<bool>& found_idle) {
    // Several short uploads hide behind the other copies. A single one is quicker before them, and
    // outside a list.
    const std::span<const piece> uploads = part.short_uploads;
    if (uploads.size() == 1) queue_upload(uploads.front(), scratch, s);
    if (!part.listed.empty()) queue_list(part.listed, scratch, s);
    if (uploads.size() <= 1) return;
    const bool may_guess = driver().has_lists && part.listed.empty() && snapshot::fits(uploads) &&
                           !host_functions_pending();
    if (!may_guess) return queue_list(uploads, scratch, s);
    const bool expected = found_idle.load(std::memory_order_relaxed);
    found_idle.store(queue_and_find_idle(uploads, scratch, s, expected), std::memory_order_relaxed);
}

} // namespace ferry::detail
