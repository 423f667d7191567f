// Checks the shape that a user gives a grid, and lays it out.

#include "memory/allocate.hpp"

#include <ferry/grid.hpp>

#include <numeric>

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// cudaMalloc's own alignment, so that every row starts as the first one does.
constexpr std::size_t row_alignment = backend_alignment;

bool has(layout order, layout flag) { return (order | flag) == order; }

std::string list(const count* numbers, int rank) {
    std::string result;
    for (const count& n : std::span(numbers, static_cast<std::size_t>(rank))) {
        result += text(result.empty() ? "{" : ", ", n);
    }
    return result + '}';
}

std::size_t pitch_of(const grid_request& request, std::size_t row_bytes) {
    if (request.pitch == nullptr) {
        const std::size_t unit = std::lcm(row_alignment, request.element_size);
        return has(request.order, padded) ? round_up(row_bytes, unit) : row_bytes;
    }
    const std::size_t pitch = byte_size(*request.pitch, 1);
    if (pitch < row_bytes) {
        fail(errc::out_of_range, "the pitch is ", pitch, " bytes, but a row needs ", row_bytes,
             ". A pitch counts bytes; strides count elements.");
    }
    return pitch;
}

} // namespace

grid_plan plan_grid(const grid_request& request) {
    const call in("grid", request.extents[0].site);
    grid_plan plan;
    std::size_t stride = request.element_size;
    bool empty = false;
    for (int step = 0; step < request.rank; ++step) {
        const int i = has(request.order, column_major) ? step : request.rank - 1 - step;
        const count extent = request.extents[i];
        if (step == 1 && !empty) stride = pitch_of(request, stride);
        if (request.strides != nullptr)
            stride = byte_size(request.strides[i], request.element_size);
        plan.extents[i] = extent.value;
        plan.strides[i] = stride;
        empty = empty || extent.value == 0;
        byte_size(extent, request.element_size);
        stride = std::max(byte_size(extent, stride), stride);
    }
    plan.elements = empty ? 0 : stride / request.element_size;
    return plan;
}

grid_plan plan_grid(const grid_request& request, std::size_t available_bytes) {
    const grid_plan plan = plan_grid(request);
    const call in("as_grid", request.extents[0].site);
    shape rows(request.element_size);
    for (int i = 0; i < request.rank; ++i) {
        if (plan.extents[i] == 0) return plan;
        if (plan.extents[i] > 1 && plan.strides[i] == 0) rows.width = 0;
        rows.push({plan.extents[i], plan.strides[i], plan.strides[i]});
    }
    if (rows.width != 0 && reach(rows) > available_bytes) {
        fail(errc::out_of_range, "a grid of ", list(request.extents, request.rank), " needs ",
             reach(rows), " bytes up to its last element, but the memory has ", available_bytes,
             '.');
    }
    const shape merged = simplified(rows);
    if (merged.width == 0 || !is_nested(merged)) {
        fail(errc::overlap, "with extents ", list(request.extents, request.rank), " and strides ",
             list(request.strides, request.rank),
             ", elements would share memory or interleave. Each stride must step past all that the "
             "smaller ones cover.");
    }
    return plan;
}

} // namespace ferry::inline FERRY_ABI::detail
