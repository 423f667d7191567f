#include "diagnostics/diagnostics.hpp"
#include "memory/index.hpp"

#include <algorithm>
#include <iomanip>
#include <map>

namespace ferry::detail {

std::string live_spans() {
    struct line {
        std::size_t bytes;
        std::string words;
    };
    std::vector<line> lines;
    std::map<const std::byte*, std::size_t> by_address;
    index::for_each([&](block& memory) {
        const auto span = memory.glimpse();
        if (!span || span->bytes == 0) return;
        const line mine{span->bytes, text(std::setw(10), in_bytes{span->bytes}, "  ",
                                          name_span(memory.label, "no label", memory.where()),
                                          ", made at ", span->made_at, '\n')};
        // A user's allocator over one of ferry's gives two blocks for the same span.
        const auto [known, is_new] = by_address.emplace(span->data, lines.size());
        if (!is_new && lines[known->second].bytes == span->bytes) {
            lines[known->second] = mine;
        } else {
            lines.push_back(mine);
        }
    });
    std::ranges::stable_sort(lines, std::greater{}, &line::bytes);
    std::string result;
    for (const line& l : lines) result += l.words;
    return result;
}

} // namespace ferry::detail
