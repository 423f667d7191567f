#pragma once

// transform, gather, scatter and jagged lists. Each is a dense side, and nothing more.

#include "streams/stream_state.hpp"

#include <ferry/detail/sources.hpp>

namespace ferry::inline FERRY_ABI::detail {

void run_transform(const region& memory, const element_loop& loop, stream_state* stream);

/// With `gathers`, from the table's chosen rows to `dense`; or else back.
void run_indexed(const region& dense, const region& table, const index_list& indices, bool gathers,
                 stream_state* stream);

/// Fills `starts`, for `upload_lists`, and gives the number of all the lists' elements.
std::size_t count_elements(const list_range& lists, std::span<std::size_t> starts,
                           stream_state* stream);
void run_jagged(const region& values, const region& offsets, const list_range& lists,
                std::span<const std::size_t> starts, stream_state* stream);

} // namespace ferry::inline FERRY_ABI::detail
