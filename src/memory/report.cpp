#include "memory/report.hpp"

#include "memory/index.hpp"

#include <iomanip>

namespace ferry::inline FERRY_ABI::detail {

std::vector<live_span> largest_spans(std::size_t max,
                                     const std::function<bool(space, int)>& wanted) {
    // A user's allocator over one of ferry's gives two blocks for one span. The later is the
    // span's.
    std::map<std::pair<std::size_t, std::uintptr_t>, live_span, std::greater<>> found;
    ctx().index->for_each([&](block& memory) {
        if (!memory.is(block_state::live) || !wanted(memory.where(), memory.device())) return;
        // Equal sizes stand in the order of their addresses.
        const std::pair key(std::atomic_ref(memory.bytes).load(),
                            ~bits_of(std::atomic_ref(memory.data)));
        if (key.first == 0 || (found.size() == max && key < found.rbegin()->first)) return;
        const call_site site{
            {}, std::atomic_ref(memory.made_at.file), std::atomic_ref(memory.made_at.line)};
        found.insert_or_assign(
            key, live_span{key.first, site, std::string(memory.label()), memory.where()});
        if (found.size() > max) found.erase(std::prev(found.end()));
    });
    std::vector<live_span> result;
    result.reserve(found.size());
    for (auto& entry : found) result.push_back(std::move(entry.second));
    return result;
}

std::string live_spans() {
    std::string result;
    for (const live_span& one : largest_spans(SIZE_MAX, [](space, int) { return true; })) {
        result +=
            text(std::setw(10), in_bytes{one.bytes}, "  ",
                 name_span(one.label, "no label", one.where), ", ", made_at{one.made_at}, '\n');
    }
    return result;
}

} // namespace ferry::inline FERRY_ABI::detail
