#include "streams/device_streams.hpp"
#include "transfer/submission.hpp"

#include <algorithm>

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// A shorter pattern for the same bytes, if there is one that the driver's memset takes.
std::span<const std::byte> shortest(std::span<const std::byte> value) {
    for (const std::size_t period : {std::size_t{1}, std::size_t{4}}) {
        if (value.size() % period == 0 &&
            std::ranges::equal(value.subspan(period), value.first(value.size() - period))) {
            return value.first(period);
        }
    }
    return value;
}

/// An element too large for the back end is written a slice at a time.
void queue_fill(typed_pointer dst, shape rows, std::span<const std::byte> pattern,
                stream_handle s) {
    copy_ops& copies = *driver().copies;
    if (pattern.size() <= max_pattern_bytes) return copies.fill(dst, rows, pattern, s);
    if (rows.width > pattern.size()) rows.push({rows.width / pattern.size(), pattern.size(), 0});
    for (std::size_t done = 0; done < pattern.size(); done += max_pattern_bytes) {
        rows.width = std::min(max_pattern_bytes, pattern.size() - done);
        copies.fill(dst + done, rows, pattern.subspan(done, rows.width), s);
    }
}

} // namespace

void run_fill(const region& dst, const void* value, stream_state* stream) {
    const shape rows = rows_of(dst);
    const operand target = resolve(dst, rows, "the destination");
    require_distinct(rows);
    const auto pattern = shortest({static_cast<const std::byte*>(value), dst.element_size});
    const std::array operands{&target};
    submission work(stream, operands);
    notify(&observer::filling, target, rows, stream);

    const bool on_host = target.plain() || (target.at.where == space::pinned && work.may_wait());
    if (rows.width != 0 && on_host) {
        const std::vector kept(pattern.begin(), pattern.end()); // the value may be an element
        work.drain();
        fill_on_host(target.at.address, rows, kept);
    } else if (rows.width != 0) {
        queue_fill(target.at, rows, pattern, work.queueing());
    }
    work.finish({"fill", on_host ? "host" : "device", rows.bytes()});
    if (stream != nullptr && target.plain() && rows.width != 0)
        notify(&observer::stream_awaited, *stream);
}

void initialise(block& memory, std::span<const std::byte> value, stream_state* stream) {
    const auto pattern = shortest(value);
    const shape all(memory.bytes);
    if (all.width == 0 || (memory.is_zero && pattern.size() == 1 && pattern[0] == std::byte{0}))
        return;
    if (is_host_side(memory.where())) {
        memory.uses.wait(); // a user's allocator may be stream-ordered
        return fill_on_host(memory.data, all, pattern);
    }

    const operand target{{{memory.data, memory.where(), memory.device()}, &memory, memory.where()}};
    const std::array operands{&target};
    submission work(stream != nullptr ? stream : &private_stream(memory.device()), operands);
    queue_fill(target.at, all, pattern, work.queueing());
    if (stream == nullptr) work.drain();
    if (stream != nullptr) memory.uses.ready_after_last_work(*stream);
    work.finish({"fill", "device", 0}, false);
}

} // namespace ferry::inline FERRY_ABI::detail
