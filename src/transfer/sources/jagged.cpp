// Many short lists as one flat span and its offsets. The host keeps only where each block of lists
// starts, so any thread can find its place without a table of the whole size.

#include "runtime/copy_pool.hpp"
#include "streams/host_functions.hpp"
#include "transfer/sources/dense.hpp"
#include "transfer/sources/sources.hpp"

#include <bit>
#include <cstring>
#include <numeric>

namespace ferry::inline FERRY_ABI::detail {
namespace {

class list_block {
public:
    list_block(const list_range& all, std::size_t number)
        : size_(std::min(lists_per_block, all.size - number * lists_per_block)) {
        all.read(all.state, number * lists_per_block, size_, lists_.data());
    }

    [[nodiscard]] std::span<const list_range::list> lists() const noexcept {
        return std::span(lists_).first(size_);
    }
    [[nodiscard]] std::size_t elements() const noexcept {
        std::size_t all = 0;
        for (const list_range::list& one : lists()) all += one.size;
        return all;
    }

private:
    std::size_t size_;
    std::array<list_range::list, lists_per_block> lists_; // NOLINT: only `size_` are read
};

class values_side final : public dense_side {
public:
    values_side(const list_range& all, std::span<const std::size_t> starts, const region& values)
        : dense_side({.is_source = true,
                      .effort = 1 + all.size * threshold::row_cost_bytes /
                                        (1 + values.extents[0] * values.element_size)}),
          all_(all), starts_(starts), element_size_(values.element_size) {}

private:
    void exchange_flat(std::span<std::byte> buffer, std::size_t offset) const override {
        const auto after = std::ranges::upper_bound(starts_, offset / element_size_);
        auto number = static_cast<std::size_t>(after - starts_.begin()) - 1;
        for (std::size_t skipped = offset - starts_[number] * element_size_; !buffer.empty();
             ++number) {
            const list_block block(all_, number);
            if (block.elements() != starts_[number + 1] - starts_[number])
                fail(errc::misuse, "a list changed its size during the call.");
            const auto lists = block.lists();
            for (std::size_t i = 0; i < lists.size() && !buffer.empty(); ++i) {
                const std::size_t bytes = lists[i].size * element_size_;
                if (skipped >= bytes) {
                    skipped -= bytes;
                    continue;
                }
                __builtin_prefetch(
                    lists[std::min(i + threshold::prefetched_lists, lists.size() - 1)].data, 0, 2);
                const std::size_t n = std::min(bytes - skipped, buffer.size());
                std::memcpy(buffer.data(), static_cast<const std::byte*>(lists[i].data) + skipped,
                            n);
                buffer = buffer.subspan(n);
                skipped = 0;
            }
        }
    }

    const list_range& all_;
    std::span<const std::size_t> starts_;
    std::size_t element_size_;
};

class offsets_side final : public dense_side {
public:
    offsets_side(const list_range& all, std::span<const std::size_t> starts,
                 std::size_t offset_size)
        : dense_side({.is_source = true,
                      .unit = offset_size,
                      .effort = ceil_div(threshold::list_cost_bytes, offset_size)}),
          all_(all), starts_(starts) {}

private:
    void exchange_flat(std::span<std::byte> buffer, std::size_t offset) const override {
        static_assert(std::endian::native == std::endian::little);
        const std::size_t first = offset / is.unit;
        const std::size_t end = first + buffer.size() / is.unit;
        with_fixed_width(is.unit, [&](auto width) {
            for (std::size_t number = first / lists_per_block; number * lists_per_block < end;
                 ++number) {
                const list_block block(all_, number);
                std::size_t start = starts_[number];
                for (std::size_t i = 0, at = number * lists_per_block;
                     i < lists_per_block && at < end; ++i, ++at) {
                    if (at >= first)
                        std::memcpy(&buffer[(at - first) * width], &start,
                                    std::min<std::size_t>(width, sizeof start));
                    if (i < block.lists().size()) start += block.lists()[i].size;
                }
            }
        });
    }

    const list_range& all_;
    std::span<const std::size_t> starts_;
};

} // namespace

std::size_t count_elements(const list_range& lists, std::span<std::size_t> starts,
                           stream_state* stream) {
    Expects(starts.size() == starts_for(lists.size));
    come_after_host_functions(stream);
    if (lists.is_reachable && stream != nullptr) submission(stream, {}).drain();
    const std::size_t blocks = starts.size() - 1;
    const std::size_t wanted =
        lists.size * threshold::list_cost_bytes / threshold::bytes_per_thread;
    parallel_for(blocks, threads_for(wanted / threshold::waking_cost),
                 [&](std::size_t i) { starts[i + 1] = list_block(lists, i).elements(); });
    starts[0] = 0;
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    return starts.back();
}

void run_jagged(const region& values, const region& offsets, const list_range& lists,
                std::span<const std::size_t> starts, stream_state* stream) {
    run_dense_copy(values, values_side(lists, starts, values), stream);
    run_dense_copy(offsets, offsets_side(lists, starts, offsets.element_size), stream);
}

} // namespace ferry::inline FERRY_ABI::detail
