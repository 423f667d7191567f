// Short pinned uploads, which a batch sends ahead from a snapshot where its stream was last idle.

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("cuda" * doctest::skip(!on_cuda()));

namespace {

struct short_uploads {
    short_uploads() {
        faults::install();
        parts.add(target.first(3), source.first(3)).add(target.subspan(3), source.subspan(3));
        CHECK(lists_queued() == 1);
        s.synchronize();
    }

    std::size_t lists_queued() const { // NOLINT(modernize-use-nodiscard)
        const std::size_t before = faults::calls("copy_list");
        ferry::copy(parts, s);
        return faults::calls("copy_list") - before;
    }
    [[nodiscard]] bool arrived(int value) const { return all_equal(contents(target), value); }

    ferry::stream s;
    ferry::pinned_span<int> source{500};
    ferry::device_span<int> target{500};
    ferry::batch parts;
};

} // namespace

TEST_CASE("short uploads on an idle stream go once, with what the source holds then") {
    if (!in_own_process()) return;
    short_uploads job;
    for (const int value : {1, 2, 3}) {
        std::ranges::fill(job.source, value);
        CHECK(job.lists_queued() == 1);
        CHECK(job.arrived(value));
    }
}

TEST_CASE("short uploads come after a kernel that writes their source, and do not wait for it") {
    if (!in_own_process()) return;
    short_uploads job;
    const ferry::stream standard = ferry::stream::borrow(nullptr);
    int value = 0;
    for (const ferry::stream* writer : {&std::as_const(job.s), &standard}) {
        hold held(*writer);
        launch_add(job.source.view(), 1, *writer);
        CHECK(job.lists_queued() == 2);
        CHECK_FALSE(writer->done());
        held.release();
        CHECK(job.arrived(++value));

        hold again(*writer);
        CHECK(job.lists_queued() == 1); // it has learnt that the stream may be busy
        again.release();
        job.s.synchronize();
        job.lists_queued();
        job.s.synchronize();
    }
}

TEST_CASE("short uploads see a kernel's write that lands just after their snapshot") {
    if (!in_own_process()) return;
    short_uploads job;
    hold held(job.s);
    launch_add(job.source.view().last(1), 1, job.s);
    faults::before_next("copy_list", [&] {
        held.release();
        faults::await_device();
    });
    CHECK(job.lists_queued() == 2);
    CHECK(job.target.read(499) == 1);
}

TEST_CASE("short uploads do not overtake a kernel that reads their destination") {
    if (!in_own_process()) return;
    short_uploads job;
    ferry::device_span<int> seen(job.target.size(), -1);
    std::ranges::fill(job.source, 1);
    const ferry::stream standard = ferry::stream::borrow(nullptr);
    hold held(standard);
    launch_copy(seen.view(), job.target.view(), standard);
    held.release_soon();
    CHECK(job.lists_queued() == 2);
    CHECK(job.arrived(1));
    CHECK(all_equal(contents(seen), 0));
}
