// The rules hold for memory that has no owner of ferry's, or more than one.

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("aliases" * doctest::skip(!has_extensions()));

namespace {

/// Device memory that ferry does not track, like Thrust's.
class foreign {
public:
    explicit foreign(std::size_t n) : view(ferry::as_device(allocator_.allocate(n), n)) {
        ferry::fill(view, 0);
    }
    foreign(const foreign&) = delete;
    foreign& operator=(const foreign&) = delete;
    ~foreign() { allocator_.deallocate(view.data(), view.size()); }

private:
    ferry::growable_allocator<int> allocator_;

public:
    const ferry::device_view<int> view;
};

/// Hands out the start of an arena.
struct carver {
    using value_type = int;
    static constexpr ferry::space memory_space = ferry::space::device;

    [[nodiscard]] int* allocate(std::size_t /*n*/) const { return start; }
    void deallocate(int* /*p*/, std::size_t /*n*/) const {}

    int* start;
};

/// Queues work on a held stream, and then makes a call that has to wait for it.
void while_held(const ferry::stream& s, const std::function<void()>& queue,
                const std::function<void()>& call) {
    hold held(s);
    queue();
    held.release_soon();
    call();
}

} // namespace

TEST_CASE("a call with no stream comes after ferry's work on foreign memory") {
    const ferry::stream s = free_stream();
    const foreign x(1000);
    ferry::batch b;
    const ferry::device_span<int> nines(10, 9);
    b.add(x.view.first(10), nines);
    b.add(x.view.last(10), nines);
    const auto last_is = [&](int value) {
        return [&x, value] { CHECK(contents(x.view.last(1))[0] == value); };
    };
    while_held(s, [&] { ferry::fill(x.view, 7, s); }, last_is(7));
    while_held(s, [&] { launch_add(x.view.on(s), 1, s); }, last_is(8));
    while_held(s, [&] { ferry::copy(b, s); }, last_is(9));
    while_held(
        s,
        [&] {
            for (int i = 0; i < 200; ++i) ferry::fill(x.view.subspan(5 * i + 4, 1), 10, s);
        },
        last_is(10));
}

TEST_CASE("it does not wait for work on other foreign memory") {
    const ferry::stream s = free_stream();
    const foreign x(1000);
    const hold held(s);
    ferry::fill(x.view.first(500), 7, s);
    CHECK(all_equal(contents(x.view.last(500)), 0));
    CHECK_FALSE(s.done());
}

TEST_CASE("a plain range comes after the work on a later part of it that is pinned") {
    const ferry::stream s = free_stream();
    std::vector<int> v(4096);
    const auto guard = ferry::pin(std::span(v).subspan(2048));
    ferry::device_span<int> d(2048);
    ferry::device_span<int> all(v.size());
    const auto download = [&](int value) {
        ferry::fill(d, value);
        return [&] { ferry::copy(guard.view(), d, s); };
    };
    while_held(s, download(1), [&] { ferry::copy(all, v, s); });
    CHECK(all.read(4095) == 1);
    while_held(s, download(2), [&] { CHECK(contents(v).back() == 2); });
    while_held(s, download(3), [&] { ferry::fill(v, 4); });
    s.synchronize();
    CHECK(all_equal(v, 4));
    CHECK_REFUSED(misuse, "in part", ferry::pin(v));
}

TEST_CASE("a batch's plain memory may be pinned and unpinned between its runs") {
    const ferry::stream s = free_stream();
    for (const std::size_t n : {1000UL, 100'000UL}) {
        ferry::host_span<int, std::allocator<int>> h(n);
        const ferry::device_span<int> sevens(n, 7);
        ferry::device_span<int> d(n);
        ferry::batch before;
        before.add(d, h);
        auto guard = ferry::pin(h);
        ferry::batch during;
        during.add(d, h);
        keep_busy(s);
        ferry::copy(guard.view(), sevens, s);
        ferry::copy(before, s);
        std::ranges::fill(h, 8);
        CHECK(all_equal(contents(d), 7));
        guard.reset();
        ferry::copy(during, s);
        CHECK(all_equal(contents(d), 8));
    }
}

TEST_CASE("a span carved from a lent block hides none of the work on it") {
    const ferry::stream s = free_stream();
    ferry::device_span<int, ferry::growable_allocator<int>> arena(1000);
    ferry::device_span<int, carver> head(10, carver{arena.data()});
    while_held(
        s, [&] { ferry::fill(arena.subspan(500), 7, s); },
        [&] {
            arena.wait();
            CHECK(s.done());
        });
    while_held(s, [&] { ferry::fill(head, 8, s); }, [&] { CHECK(contents(arena)[0] == 8); });
    while_held(s, [&] { ferry::fill(arena, 9, s); }, [&] { CHECK(contents(head)[0] == 9); });
}

TEST_CASE("a host function's captures are destroyed in their order") {
    struct lender {
        ~lender() { *was_locked = ferry::is_pinned(memory); }
        bool* was_locked = nullptr;
        std::vector<int> memory = std::vector<int>(4096);
    };
    struct buffer {
        lender first;
        ferry::pin_guard<int> guard = ferry::pin(first.memory);
    };
    bool was_locked = true;
    const ferry::stream s;
    auto owned = std::make_unique<buffer>();
    owned->first.was_locked = &was_locked;
    s.enqueue([mine = std::move(owned)] {});
    s.synchronize();
    CHECK_FALSE(was_locked);
}
