// launch and for_each_index.

#include <ferry/launch.hpp>

#include "api/entry.hpp"
#include "transfer/submission.hpp"

#include <cstdio>
#include <memory_resource>

namespace ferry::inline FERRY_ABI::detail {
namespace {

using form = kernel_ops::form;

constexpr std::size_t threads_per_block = 256;
/// Past this many each thread takes several indices. HIP wants under 2^32 threads in all.
constexpr std::size_t max_index_blocks = std::size_t{1} << 22;

std::array<std::size_t, 3> sizes_of(const dimensions& given) {
    return {byte_size(given.x, 1), byte_size(given.y, 1), byte_size(given.z, 1)};
}

/// Orders a kernel, has `queue(handle)` queue it, and notes it as a use of its arguments.
template <class Queue>
void submit_kernel(stream_ref s, std::span<const region> used, bool empty, const Queue& queue) {
    const call_stream given(s);
    stream_state* const stream = given;
    driver();
    std::array<std::byte, 1024> room; // NOLINT: enough for most kernels, and never read
    std::pmr::monotonic_buffer_resource arena(room.data(), room.size());
    std::pmr::vector<operand> found(&arena);
    std::pmr::vector<const operand*> operands(&arena);
    found.reserve(used.size());
    operands.reserve(used.size());
    for (const region& one : used)
        operands.push_back(&found.emplace_back(resolve(one, "an argument")));

    submission work(stream, operands, stream != nullptr ? stream->device() : current_device);
    for (std::size_t i = 0; i < used.size() && observed() && !empty; ++i)
        notify(&observer::launching, found[i], rows_of(used[i]), used[i].writable, stream);
    if (!empty) queue(work.queueing());
    work.finish({"kernel", "-", 0, true});
}

/// A kernel cannot throw, so a loop that does has faulted.
std::function<bool()> as_kernel(std::shared_ptr<host_task> loop, call_site site) {
    return [loop = std::move(loop), site] {
        const host_function_scope scope(0);
        try {
            loop->run();
            return true;
        } catch (const std::exception& e) {
            (void)std::fputs(
                text(site, ": for_each_index: the function threw: ", e.what(), '\n').c_str(),
                stderr);
        } catch (...) { // NOLINT(bugprone-empty-catch): the next wait reports the fault
        }
        return false;
    };
}

} // namespace

void launch_kernel(stream_ref s, const launch_config& config, const void* kernel,
                   const kernel_arguments& arguments) {
    const entry in("launch", config.blocks.x.site);
    const kernel_launch work{kernel,
                             arguments.find_kernel,
                             sizes_of(config.blocks),
                             sizes_of(config.threads),
                             byte_size(config.shared_bytes, 1),
                             arguments.values};
    if (std::ranges::count(work.threads, 0) != 0)
        fail(errc::out_of_range, "a block needs at least one thread along each axis.");
    submit_kernel(s, arguments.used, std::ranges::count(work.blocks, 0) != 0,
                  [&](stream_handle on) { driver().kernels->launch(work, on); });
}

void launch_indices(stream_ref s, count n, const index_kernel& kernel,
                    const kernel_arguments& arguments) {
    const entry in("for_each_index", n.site);
    const std::size_t blocks =
        std::min(ceil_div(byte_size(n, 1), threads_per_block), max_index_blocks);
    kernel_ops& kernels = *driver().kernels;
    const form wanted = kernels.takes();
    if (wanted == form::none)
        raise(failure::unsupported, "for_each_index (give enqueue a target region)");
    if (wanted == form::host_loop && kernel.make_loop == nullptr)
        fail(errc::misuse,
             "this back end runs the function on the host. Mark it FERRY_HOST_DEVICE.");
    if (wanted == form::global_function ? kernel.global_function == nullptr
                                        : wanted == form::submission && kernel.submit == nullptr) {
        fail(errc::misuse, "no device compiler saw this file, so the function cannot run on the ",
             driver().name, " back end. Move the call to a ",
             driver().name == "cuda" ? ".cu file." : "file that is compiled for the device.");
    }
    submit_kernel(s, arguments.used, blocks == 0, [&](stream_handle on) {
        switch (wanted) {
        case form::none: return;
        case form::global_function:
            return kernels.launch({kernel.global_function,
                                   arguments.find_kernel,
                                   {blocks, 1, 1},
                                   {threads_per_block, 1, 1},
                                   0,
                                   arguments.values},
                                  on);
        case form::submission:
            return kernels.submit(
                [&](void* queue) {
                    kernel.submit(arguments.values, static_cast<native_stream>(queue));
                },
                on);
        case form::host_loop:
            return kernels.run_loop(
                as_kernel(std::shared_ptr<host_task>(kernel.make_loop(arguments.values)), n.site),
                on);
        }
    });
}

} // namespace ferry::inline FERRY_ABI::detail
