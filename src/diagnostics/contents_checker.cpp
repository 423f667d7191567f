// Finds a download of `no_init` memory that nothing wrote. Such memory starts as poison, so the
// check works whoever writes it: a copy, a kernel, or another library.

#include "diagnostics/diagnostics.hpp"

#include <algorithm>
#include <optional>

namespace ferry::detail {
namespace {

/// Real data holds a shorter run of poison too often.
constexpr std::size_t telling_run = 8;
/// Unless it is all that was downloaded.
constexpr std::size_t telling_whole = 4;

/// The number of the first element of a telling run.
std::optional<std::size_t> first_unwritten(const data_arrived& data) {
    const std::size_t size = data.element_size;
    const std::size_t enough = std::clamp(data.rows.bytes(), telling_whole, telling_run);
    std::optional<std::size_t> found;
    std::size_t seen = 0;
    std::size_t run = 0;
    for_each_offset(data.rows.axes(), [&](std::size_t row, std::size_t) {
        for (std::size_t i = 0; i < data.rows.width && !found; i += size) {
            const std::span element(data.address + row + i, size);
            ++seen;
            run =
                std::ranges::all_of(element, [](std::byte b) { return b == poison; }) ? run + 1 : 0;
            if (run * size >= enough) found = seen - run;
        }
    });
    return found;
}

} // namespace

void check_contents(const record& entry) {
    const auto* const data = std::get_if<data_arrived>(&entry);
    if (data == nullptr) return;
    if (const auto first = first_unwritten(*data)) {
        tell_user(text(data->site, ": copy: ", data->name, " was made with no_init at ",
                       data->made_at, ", and nothing has written element ", *first,
                       " of this download. Write it first, or drop no_init.\n"));
    }
}

} // namespace ferry::detail
