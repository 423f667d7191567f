// The allocator's data structure alone, against a map of the ranges in use.

#include "memory/arena/segment.hpp"
#include "support/harness.hpp"

#include <list>
#include <map>

TEST_SUITE_BEGIN("heap");

namespace {

using ferry::detail::heap;
using ferry::detail::segment;

constexpr unsigned min_bits = 8;
constexpr std::size_t min_bytes = std::size_t{1} << min_bits;

struct model_segment : segment {
    std::size_t bytes = 0;
    std::map<std::size_t, heap::range*> used; ///< By offset.

    /// Calls `visit(offset, bytes)` for each gap between the ranges in use, even an empty one.
    void for_each_gap(const std::function<void(std::size_t, std::size_t)>& visit) const {
        std::size_t end = 0;
        for (const auto& [offset, range] : used) {
            visit(end, offset - end);
            end = offset + range->bytes;
        }
        visit(end, bytes - end);
    }
};

class model {
public:
    explicit model(std::size_t seed) : random_(seed) {}

    void step() {
        const auto kind = random_() % 100;
        kind < 50   ? allocate()
        : kind < 97 ? deallocate()
        : kind < 98 ? add_segment()
                    : remove_idle();
        std::size_t held = 0;
        std::size_t idle = 0;
        for (const model_segment& one : segments_) {
            held += one.bytes;
            idle += one.used.empty() ? one.bytes : 0;
            REQUIRE(one.first->is_idle_segment() == one.used.empty());
        }
        REQUIRE(real_.held() == held);
        REQUIRE(real_.idle() == idle);
    }

    std::size_t refusals = 0;
    std::size_t removals = 0;

private:
    std::size_t some_size(unsigned bits) {
        return min_bytes + random_() % (min_bytes << random_() % bits);
    }

    void add_segment() {
        if (segments_.size() == 6) return;
        model_segment& made = segments_.emplace_back();
        made.bytes = some_size(random_() % 8 == 0 ? 40 : 14);
        made.first = real_.add_segment(&made, made.bytes);
    }

    void remove_idle() {
        removals += std::erase_if(segments_, [&](const model_segment& one) {
            return one.used.empty() && (real_.remove_segment(one.first), true);
        });
    }

    /// It must give the start of a gap, of nearly the least size that fits; or null only if none
    /// does.
    void allocate() {
        const std::size_t bytes = some_size(random_() % 8 == 0 ? 38 : 12);
        heap::range* const given = real_.allocate(bytes);
        std::size_t taken = 0;
        std::size_t best = SIZE_MAX;      // that fits
        std::size_t best_sure = SIZE_MAX; // that fits by a whole bin
        for (const model_segment& one : segments_) {
            one.for_each_gap([&](std::size_t offset, std::size_t gap) {
                if (gap >= bytes) best = std::min(best, gap);
                if (gap >= bytes + bytes / 32) best_sure = std::min(best_sure, gap);
                if (given != nullptr && given->whole == &one && given->offset == offset && gap != 0)
                    taken = gap;
            });
        }
        REQUIRE((given != nullptr) == (best != SIZE_MAX));
        if (given == nullptr) return void(++refusals);
        REQUIRE(given->bytes == bytes);
        REQUIRE(taken >= bytes);
        REQUIRE(taken - taken / 32 <= best_sure);
        static_cast<model_segment*>(given->whole)->used[given->offset] = given;
    }

    void deallocate() {
        if (segments_.empty()) return;
        auto& used =
            std::next(segments_.begin(), static_cast<long>(random_() % segments_.size()))->used;
        for (auto times = 1 + random_() % 2; times != 0 && !used.empty(); --times) {
            const auto which = std::next(used.begin(), static_cast<long>(random_() % used.size()));
            real_.deallocate(which->second);
            used.erase(which);
        }
    }

    std::mt19937_64 random_;
    heap real_{min_bits};
    std::list<model_segment> segments_;
};

} // namespace

TEST_CASE("the heap never overlaps, always merges, and refuses only what fits nowhere") {
    std::size_t refusals = 0;
    std::size_t removals = 0;
    for (std::size_t seed = 0; seed < 40; ++seed) {
        CAPTURE(seed);
        model both(seed);
        for (int i = 0; i < 3000; ++i) both.step();
        refusals += both.refusals;
        removals += both.removals;
    }
    CHECK(refusals > 100);
    CHECK(removals > 100);
}

TEST_CASE("a new segment is the request at first, and then adds a small share") {
    using ferry::detail::segment_bytes;
    CHECK(segment_bytes({1024, 0, 0, false}) == 1024);
    CHECK(segment_bytes({1024, 64 * KiB, 0, false}) == 64 * KiB);
    CHECK(segment_bytes({1024, 60 * GiB, 0, false}) == 2 * MiB);
    CHECK(segment_bytes({129 * MiB, 12 * GiB, 0, false}) == GiB);
    CHECK(segment_bytes({129 * MiB, 12 * GiB, 0, true}) == 7 * (129 * MiB));
    CHECK(segment_bytes({129 * MiB, 0, 200 * MiB, false}) == 200 * MiB);
}
