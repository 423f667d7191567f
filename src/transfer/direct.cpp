#include "transfer/direct.hpp"

#include "runtime/driver.hpp"
#include "transfer/route.hpp"

namespace ferry::detail {

void queue_by_driver(copy_kind kind, place dst, place src, const shape& rows, stream_handle s) {
    copy_ops& copies = *driver().copies;
    if (rows.flat()) [[likely]]
        return check(copies.copy(kind, dst, src, rows.width, s));

    const auto inner = rows.axes().last(1);
    for_each_offset(rows.axes().first(rows.rank - 1), [&](std::size_t to, std::size_t from) {
        const status queued = copies.copy_2d(dst + to, src + from, rows.width, inner.front(), s);
        if (queued.code != outcome::unsupported) return check(queued);
        const auto one_row = [&](std::size_t row_to, std::size_t row_from) {
            check(copies.copy(kind, dst + row_to, src + row_from, rows.width, s));
        };
        for_each_offset(inner, one_row, to, from);
    });
}

void queue_by_kernel(place dst, place src, const shape& rows, stream_handle s) {
    check(driver().copies->copy_strided(dst.address, src.address, rows, s));
}

void queue_part(copy_kind kind, place dst, place src, const shape& rows, stream_handle s) {
    if (choose_route({dst.where, src.where}, rows) == route::kernel) {
        queue_by_kernel(dst, src, rows, s);
    } else {
        queue_by_driver(kind, dst, src, rows, s);
    }
}

} // namespace ferry::detail
