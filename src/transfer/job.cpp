#include "transfer/job.hpp"

#include "runtime/driver.hpp"
#include "transfer/layout.hpp"
#include "transfer/overlap.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

constexpr std::string_view the_destination = "the destination";
constexpr std::string_view the_source = "the source";

std::span<const std::size_t> extents_of(const region& r) {
    return {std::begin(r.extents), static_cast<std::size_t>(r.rank)};
}

std::string shape_text(const region& r) {
    std::string result;
    for (const std::size_t extent : extents_of(r))
        result += text(result.empty() ? "" : " x ", extent);
    return result;
}

[[noreturn, gnu::cold, gnu::noinline]] void throw_mismatch(const job& work, const region& dst,
                                                           const region& src) {
    if (dst.rank == 1) {
        fail(errc::size_mismatch, "sizes differ: ", work.dst.name(the_destination), " holds ",
             shape_text(dst), " elements, ", work.src.name(the_source), ' ', shape_text(src),
             ". To copy a part, use first(n).");
    }
    fail(errc::size_mismatch, "shapes differ: ", work.dst.name(the_destination), " is ",
         shape_text(dst), ", ", work.src.name(the_source), ' ', shape_text(src),
         ". To copy a part, use slice(); to swap the axes, transposed().");
}

} // namespace

void require_distinct(const shape& written) {
    if (is_nested(written)) return;
    fail(errc::overlap, "the strides of the destination make its elements overlap.");
}

job lower(copy_kind kind, const region& dst, const region& src) {
    if (dst.where != space::host || src.where != space::host) driver();
    const shape written = rows_of(dst);
    const shape read = rows_of(src);
    job work{kind, resolve(dst, written, the_destination), resolve(src, read, the_source),
             shape(dst.element_size), dst.element_size};
    for (int i = 0; i < dst.rank; ++i) {
        if (dst.extents[i] != src.extents[i]) throw_mismatch(work, dst, src);
    }
    if (written.flat() && read.flat() && dst.rank == 1) [[likely]] {
        work.rows.width = written.width;
    } else {
        require_distinct(written);
        for (int i = 0; i < dst.rank; ++i) {
            work.rows.push({dst.extents[i], dst.strides[i], src.strides[i]});
        }
        work.rows = simplified(work.rows);
    }
    const auto in_step = [](const axis& a) { return a.dst_stride == a.src_stride; };
    if (dst.data == src.data && std::ranges::all_of(work.rows.axes(), in_step)) [[unlikely]] {
        work.rows = shape(0);
    } else if (meet(work.dst.range(), work.src.range()) &&
               overlaps(work.dst.at.address, written, work.src.at.address, read)) {
        fail(errc::overlap, work.dst.name(the_destination), " overlaps ", work.src.name(the_source),
             ". Copy through a second span, such as a clone().");
    }
    return work;
}

} // namespace ferry::detail
