#pragma once

#include "baselines.hpp"

#include "harness.hpp"

/// Parts of one memory to copy to parts of another.
struct part {
    std::size_t to;
    std::size_t from;
    std::size_t size;
};

/// Times a batch beside the fastest of CUDA's ways. With `once`, building it is timed too.
/// CUB, whose buffers are made and freed outside the timing, competes only if `with_cub`.
template <class Dst, class Src>
timing beside_best_batch(
    Dst& dst, Src& src, const std::vector<part>& parts, bool once, bool with_cub, double seconds,
    const action& between = [] {}) {
    const ferry::stream s({.non_blocking = true});
    copy_list list;
    for (const part& p : parts) {
        list.dsts.push_back(dst.data() + p.to);
        list.srcs.push_back(src.data() + p.from);
        list.sizes.push_back(p.size);
    }
    const auto build = [&] {
        ferry::batch b;
        for (const part& p : parts) b.add(dst.subspan(p.to, p.size), src.subspan(p.from, p.size));
        return b;
    };
    const ferry::batch reused = build();
    const action run = [&] { once ? ferry::copy(build(), s) : ferry::copy(reused, s); };
    constexpr bool done_on_return = std::same_as<Dst, ferry::host_view<std::byte>>;
    const action ours = done_on_return ? run : queued(1, s, run);

    ferry::fill(dst, std::byte{0});
    ours();
    const auto got = ferry::to_host(dst);
    timing best{1, 1e9};
    const bool plain = std::same_as<Src, ferry::host_view<std::byte>>;
    const auto cub = ferry::device_memory<Dst> && with_cub ? std::optional(cub_options{once, plain})
                                                           : std::nullopt;
    for (const auto& way : batch_baselines(list, cub, s)) {
        ferry::fill(dst, std::byte{0});
        const action theirs = queued(1, s, [&] { cuda(way()); });
        theirs();
        expect_equal(got, dst, "a batch");
        const timing t = compare(ours, theirs, seconds, between);
        if (t.ratio() < best.ratio()) best = t;
    }
    return best;
}
