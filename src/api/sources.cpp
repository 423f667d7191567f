// transform, gather, scatter and to_device_jagged. These run the user's code, which may destroy an
// owner, so none is an `entry::transfer`.

#include "transfer/sources/sources.hpp"

#include "api/entry.hpp"

namespace ferry::inline FERRY_ABI::detail {

void transform(const region& memory, const element_loop& loop, stream_ref s, call_site site) {
    const entry in("transform", site);
    run_transform(memory, loop, call_stream(s));
}

void move_indexed(const region& dense, const region& table, const index_list& indices, bool gathers,
                  stream_ref s, call_site site) {
    const entry in(gathers ? "gather" : "scatter", site);
    run_indexed(dense, table, indices, gathers, call_stream(s));
}

std::size_t count_lists(const list_range& lists, std::size_t* starts, std::size_t max_offset,
                        stream_ref s, call_site site) {
    const entry in("to_device_jagged", site);
    const std::size_t all = count_elements(lists, {starts, starts_for(lists.size)}, call_stream(s));
    if (all <= max_offset) return all;
    fail(errc::too_large, "the lists hold ", all,
         " elements, but an offset of this type is at most ", max_offset,
         ". Name a wider one, as in to_device_jagged<std::size_t>.");
}

void upload_lists(const region& values, const region& offsets, const list_range& lists,
                  const std::size_t* starts, stream_ref s, call_site site) {
    const entry in("to_device_jagged", site);
    run_jagged(values, offsets, lists, {starts, starts_for(lists.size)}, call_stream(s));
}

} // namespace ferry::inline FERRY_ABI::detail
