// Finds a download of `no_init` memory that nothing wrote. Such memory starts as poison, so the
// check works whoever writes it: a copy, a kernel, or another library.

#include "diagnostics/diagnostics.hpp"
#include "streams/host_functions.hpp"
#include "transfer/copy/copy.hpp"

#include <cstdio>

namespace ferry::inline FERRY_ABI::detail {
namespace {

constexpr std::byte poison{0xfb};
/// Real data holds a shorter run of poison too often.
constexpr std::size_t telling_run = 8;
/// Unless it is all that was downloaded.
constexpr std::size_t telling_whole = 4;

/// The number of the first element of a telling run.
std::optional<std::size_t> first_unwritten(const std::byte* data, const shape& rows,
                                           std::size_t size) {
    const std::size_t enough = std::clamp(rows.bytes(), telling_whole, telling_run);
    std::optional<std::size_t> found;
    std::size_t seen = 0;
    std::size_t run = 0;
    for_each_offset(rows.axes(), [&](std::size_t row, std::size_t) {
        for (std::size_t i = 0; i < rows.width && !found; i += size) {
            const std::span element(data + row + i, size);
            ++seen;
            run =
                std::ranges::all_of(element, [](std::byte b) { return b == poison; }) ? run + 1 : 0;
            if (run * size >= enough) found = seen - run;
        }
    });
    return found;
}

class contents_checker final : public observer {
    void left_uninitialised(block& memory, stream_state* stream) override {
        if (is_host_side(memory.where())) return;
        if (stream != nullptr && stream->capturing()) return; // each replay would do it again
        memory.began_uninitialised = true;
        initialise(memory, {&poison, 1}, stream);
    }

    void copied(const copy_task& task, stream_state* stream) override {
        const block* const source = task.src.owner;
        const bool downloads = is_host_side(task.dst.claimed) && !is_host_side(task.src.claimed) &&
                               task.dst.bytes != 0;
        if (task.rows.width == 0 || !downloads || source == nullptr || !source->began_uninitialised)
            return;
        auto inspect = [data = task.dst.at.address, rows = task.rows, size = task.element_size,
                        start = text(call::current()->site, ": copy: ", task.src.name("the source"),
                                     " was ", made_at{source->made_at}, " with no_init")] {
            const auto first = first_unwritten(data, rows, size);
            if (!first) return;
            (void)std::fputs(text(start, ", and nothing has written element ", *first,
                                  " of this download. Write it first, or drop no_init.\n")
                                 .c_str(),
                             stderr);
        };
        if (stream == nullptr || task.dst.plain()) return inspect();
        if (task.dst.owner == nullptr) return; // nothing would keep its memory alive until then
        std::make_shared<host_function_queue>()->enqueue(
            *stream, std::make_unique<host_task_for<decltype(inspect)>>(std::move(inspect)));
        task.dst.owner->uses.note(*stream, stream->mark());
    }
};

} // namespace

std::unique_ptr<observer> make_contents_checker() { return std::make_unique<contents_checker>(); }

} // namespace ferry::inline FERRY_ABI::detail
