#include "base/shape.hpp"

#include "base/thresholds.hpp"

#include <cstring>

namespace ferry::inline FERRY_ABI::detail {
namespace {

void fill_row(std::byte* row, std::size_t width, std::span<const std::byte> pattern) noexcept {
    if (pattern.size() == 1) {
        std::memset(row, std::to_integer<int>(pattern.front()), width);
        return;
    }
    std::size_t stamp = pattern.size();
    std::memcpy(row, pattern.data(), stamp);
    for (std::size_t done = stamp; done < width;) {
        const std::size_t n = std::min(stamp, width - done);
        std::memcpy(row + done, row, n);
        done += n;
        if (done <= threshold::host_fill_stamp_bytes) stamp = done;
    }
}

} // namespace

void copy_rows(std::byte* dst, const std::byte* src, const shape& rows) noexcept {
    if (rows.width == 0) return;
    with_fixed_width(rows.width, [&](auto width) {
        for_each_offset(rows.axes(), [=](std::size_t to, std::size_t from) {
            std::memcpy(dst + to, src + from, width);
        });
    });
}

void fill_rows(std::byte* dst, const shape& rows, std::span<const std::byte> pattern) noexcept {
    for_each_offset(rows.axes(),
                    [&](std::size_t to, std::size_t) { fill_row(dst + to, rows.width, pattern); });
}

shape simplified(const shape& rows) noexcept {
    shape result(rows.width);
    auto& axes = result.all_axes;
    std::size_t sorted = 0;
    for (const axis& a : rows.axes()) {
        if (a.extent == 0) result.width = 0;
        if (a.extent == 1) continue;
        std::size_t spot = sorted++;
        for (; spot != 0 && axes[spot - 1].dst_stride < a.dst_stride; --spot)
            axes[spot] = axes[spot - 1];
        axes[spot] = a;
    }

    const auto last_steps_by = [&](std::size_t dst_bytes, std::size_t src_bytes) {
        return !result.flat() && result.axes().back().dst_stride == dst_bytes &&
               result.axes().back().src_stride == src_bytes;
    };
    for (std::size_t i = 0; i < sorted && result.width != 0; ++i) {
        axis inner = axes[i];
        if (last_steps_by(inner.extent * inner.dst_stride, inner.extent * inner.src_stride))
            inner.extent *= result.pop().extent;
        result.push(inner);
    }
    if (last_steps_by(result.width, result.width)) result.width *= result.pop().extent;
    return result;
}

shape reversed(shape rows) noexcept {
    for (axis& a : rows.axes()) std::swap(a.dst_stride, a.src_stride);
    return rows;
}

shape into_dense(shape rows) noexcept {
    std::size_t stride = rows.width;
    for (std::size_t i = rows.rank; i-- != 0;) {
        axis& a = rows.axes()[i];
        a.dst_stride = std::exchange(stride, stride * a.extent);
    }
    return simplified(rows);
}

shape from_dense(const shape& rows) noexcept {
    return simplified(reversed(into_dense(reversed(rows))));
}

std::size_t reach(const shape& rows) noexcept {
    std::size_t bytes = rows.width;
    for (const axis& a : rows.axes()) bytes += (a.extent - 1) * a.dst_stride;
    return bytes;
}

bool is_nested(const shape& rows) noexcept {
    std::size_t covered = rows.width;
    for (std::size_t i = rows.rank; i-- != 0;) {
        const axis& a = rows.axes()[i];
        if (a.dst_stride < covered) return false;
        covered += (a.extent - 1) * a.dst_stride;
    }
    return true;
}

tiling::tiling(const shape& rows, std::size_t limit, std::size_t unit) noexcept
    : outer_(rows), cut_{rows.width, 1, 1}, inner_(0),
      step_(std::max(limit / unit, std::size_t{1}) * unit) {
    if (rows.width <= limit && !rows.flat()) {
        std::size_t covered = rows.width;
        for (cut_ = outer_.pop(); !outer_.flat() && covered * cut_.extent <= limit;
             cut_ = outer_.pop()) {
            covered *= cut_.extent;
        }
        inner_.width = rows.width;
        for (const axis& a : rows.axes().subspan(outer_.rank + 1)) inner_.push(a);
        step_ = limit / covered;
    }
    cuts_ = ceil_div(cut_.extent, step_);
}

tiling::tile tiling::operator[](std::size_t number) const noexcept {
    const std::size_t first = number % cuts_ * step_;
    const std::size_t length = std::min(step_, cut_.extent - first);
    tile result{first * cut_.dst_stride, first * cut_.src_stride, shape(length)};
    if (inner_.width != 0) {
        result.rows.width = inner_.width;
        result.rows.push({length, cut_.dst_stride, cut_.src_stride});
        for (const axis& a : inner_.axes()) result.rows.push(a);
    }
    number /= cuts_;
    for (std::size_t i = outer_.rank; i-- != 0;) {
        const axis& a = outer_.axes()[i];
        result.dst_offset += number % a.extent * a.dst_stride;
        result.src_offset += number % a.extent * a.src_stride;
        number /= a.extent;
    }
    return result;
}

} // namespace ferry::inline FERRY_ABI::detail
