#pragma once

#include "backend/backend.hpp"
#include "base/text.hpp"

#include <vector>

namespace ferry::inline FERRY_ABI::detail {

struct live_span {
    std::size_t bytes;
    call_site made_at;
    std::string label;
    space where;
};

/// The largest live spans that `wanted` accepts by their space and device, largest first.
std::vector<live_span> largest_spans(std::size_t max,
                                     const std::function<bool(space, int)>& wanted);

/// One line for each live span, largest first; empty if there is none.
std::string live_spans();

} // namespace ferry::inline FERRY_ABI::detail
