// gather and scatter.

#include "runtime/copy_pool.hpp"
#include "transfer/sources/dense.hpp"
#include "transfer/sources/sources.hpp"

#include <cstring>

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// Indices are widened so many at a time.
constexpr std::size_t block_size = 512;
using index_block = std::array<std::size_t, block_size>;

/// The packing of one index's part of a table.
shape row_of(region table) noexcept {
    table.extents[0] = 1;
    return packing_of(table);
}

class indexed_side final : public dense_side {
public:
    indexed_side(const region& table, const index_list& indices, bool gathers)
        : indexed_side(table, indices, gathers, row_of(table)) {}

    void prepare() const override {
        const std::size_t n = indices_.memory.extents[0];
        const auto check = [&](std::size_t first, std::size_t end) {
            for_each_block(first, end, [&](std::size_t at, std::span<const std::size_t> rows) {
                const auto bad = std::ranges::find_if(rows, [&](auto row) { return row >= rows_; });
                if (bad != rows.end())
                    refuse(at + static_cast<std::size_t>(bad - rows.begin()), *bad);
            });
        };
        constexpr std::size_t step = threshold::bytes_per_thread / sizeof(std::size_t);
        const bool all_right = succeeds([&] {
            parallel_for(ceil_div(n, step), threads_for(n / step / threshold::parts_per_thread),
                         [&](std::size_t i) { check(i * step, std::min(n, (i + 1) * step)); });
        });
        if (!all_right) check(0, n); // which names the first
        if (!is.is_source) notify(&observer::scattering, indices_);
    }

private:
    indexed_side(const region& table, const index_list& indices, bool gathers, const shape& row)
        : dense_side(
              {.is_source = gathers,
               .effort = ceil_div(threshold::row_cost_bytes, std::max<std::size_t>(row.width, 1))}),
          indices_(indices),
          table_(const_cast<std::byte*>(static_cast<const std::byte*>(table.data))), // NOLINT
          rows_(table.extents[0]), pitch_(table.strides[0]), row_bytes_(row.bytes()),
          run_bytes_(row.width), runs_(walk::over(row, std::max<std::size_t>(row.width, 1))) {}

    [[noreturn]] void refuse(std::size_t position, std::size_t row) const {
        const count given =
            indices_.is_signed ? count(static_cast<std::ptrdiff_t>(row)) : count(row);
        fail(errc::out_of_range, "indices[", position, "] is ", given, ", outside the table's [0, ",
             rows_, ").");
    }

    template <class Visit>
    void for_each_block(std::size_t first, std::size_t end, const Visit& visit) const {
        index_block block; // NOLINT: filled before it is read
        for (; first < end; first += block_size) {
            const std::size_t n = std::min(block_size, end - first);
            indices_.widen(indices_.memory.data, first, n, block.data());
            visit(first, std::span<const std::size_t>(block).first(n));
        }
    }

    void move(std::byte* dense, std::byte* in_table, auto bytes) const noexcept {
        is.is_source ? std::memcpy(dense, in_table, bytes) : std::memcpy(in_table, dense, bytes);
    }

    /// The rows are anywhere, so each is asked for some time before it is needed.
    void move_whole_rows(std::byte* dense, std::span<const std::size_t> rows) const noexcept {
        const std::size_t fetched = std::min(row_bytes_, threshold::prefetched_row_bytes);
        const std::size_t ahead = threshold::prefetched_lines / ceil_div(fetched, cache_line_bytes);
        with_fixed_width(row_bytes_, [&, table = table_, pitch = pitch_](auto width) {
            for (std::size_t i = 0; i < rows.size() + ahead; ++i) {
                for (std::size_t at = 0; at < fetched && i < rows.size(); at += cache_line_bytes)
                    __builtin_prefetch(table + rows[i] * pitch + at, 0, 2);
                if (i >= ahead)
                    move(dense + (i - ahead) * width, table + rows[i - ahead] * pitch, width);
            }
        });
    }

    /// Any bytes of rows of any layout, a contiguous run at a time.
    void move_runs(std::span<std::byte> buffer, std::size_t offset) const {
        while (!buffer.empty()) {
            std::size_t row = 0;
            indices_.widen(indices_.memory.data, offset / row_bytes_, 1, &row);
            const std::size_t skipped = offset % run_bytes_;
            const std::size_t n = std::min(run_bytes_ - skipped, buffer.size());
            const std::size_t run = runs_.at(offset % row_bytes_ / run_bytes_).src;
            move(buffer.data(), table_ + row * pitch_ + run + skipped, n);
            buffer = buffer.subspan(n);
            offset += n;
        }
    }

    void exchange_flat(std::span<std::byte> buffer, std::size_t offset) const override {
        const std::size_t first = ceil_div(offset, row_bytes_);
        const std::size_t end = (offset + buffer.size()) / row_bytes_;
        if (run_bytes_ != row_bytes_ || first >= end) return move_runs(buffer, offset);
        move_runs(buffer.first(first * row_bytes_ - offset), offset);
        for_each_block(first, end, [&](std::size_t at, std::span<const std::size_t> rows) {
            move_whole_rows(&buffer[at * row_bytes_ - offset], rows);
        });
        move_runs(buffer.subspan(end * row_bytes_ - offset), end * row_bytes_);
    }

    const index_list& indices_;
    std::byte* table_;
    std::size_t rows_;
    std::size_t pitch_;
    std::size_t row_bytes_;
    std::size_t run_bytes_;
    walk runs_;
};

} // namespace

void run_indexed(const region& dense, const region& table, const index_list& indices, bool gathers,
                 stream_state* stream) {
    const std::string_view role = role_of(gathers);
    if (const std::size_t n = indices.memory.extents[0]; n != dense.extents[0]) {
        fail(errc::size_mismatch, "there are ", n, " indices, but ", role, " has ",
             dense.extents[0], dense.rank == 1 ? " elements." : " rows.");
    }
    for (int axis = 1; axis < dense.rank; ++axis) {
        if (dense.extents[axis] == table.extents[axis]) continue;
        fail(errc::size_mismatch, "rows differ: along axis ", axis, " the table has ",
             table.extents[axis], " elements, and ", role, ' ', dense.extents[axis], '.');
    }
    if (!gathers) require_distinct(rows_of(table));
    run_dense_copy(dense, indexed_side(table, indices, gathers), stream,
                   {{table, "the table", !gathers}, {indices.memory, "the indices"}});
}

} // namespace ferry::inline FERRY_ABI::detail
