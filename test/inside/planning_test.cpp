// The pure parts, against brute force.

#include "base/os.hpp"
#include "transfer/copy/route.hpp"
#include "transfer/sources/read_policy.hpp"

#include <doctest/doctest.h>
#include <unistd.h>

#include <fstream>
#include <random>
#include <set>

TEST_SUITE_BEGIN("planning");

using namespace ferry::detail;
using ferry::space;

namespace {

shape make(std::size_t width, std::initializer_list<axis> axes) {
    shape rows(width);
    for (const axis& a : axes) rows.push(a);
    return rows;
}

shape any_shape(std::mt19937& random) {
    shape rows(1 + random() % 4);
    for (std::size_t rank = random() % 4; rank != 0; --rank) {
        rows.push({1 + random() % 5, 1 + random() % 24, 1 + random() % 24});
    }
    return rows;
}

using byte_pairs = std::multiset<std::pair<std::size_t, std::size_t>>;

void add_pairs(byte_pairs& pairs, const shape& rows, std::size_t dst = 0, std::size_t src = 0) {
    const auto add_row = [&](std::size_t to, std::size_t from) {
        for (std::size_t i = 0; i < rows.width; ++i) pairs.emplace(to + i, from + i);
    };
    for_each_offset(rows.axes(), add_row, dst, src);
}

} // namespace

TEST_CASE("dense axes merge, in whatever order they come") {
    CHECK(simplified(make(4, {{3, 4, 4}, {1, 99, 7}, {5, 12, 12}})).width == 60);
    const shape face = simplified(make(8, {{500, 4000, 2'000'000}, {500, 8, 4000}}));
    CHECK(face.rank == 1);
    CHECK(face.axes()[0] == axis{250'000, 8, 4000});
    CHECK(simplified(make(4, {{3, 16, 16}, {0, 4, 4}})).width == 0);
}

TEST_CASE("simplifying and tiling keep exactly the same bytes") {
    std::mt19937 random(3);
    for (int trial = 0; trial < 3000; ++trial) {
        const shape rows = any_shape(random);
        const std::size_t limit = 1 + random() % 40;
        const tiling tiles(simplified(rows), limit);
        byte_pairs whole;
        byte_pairs in_tiles;
        add_pairs(whole, rows);
        for (std::size_t i = 0; i < tiles.size(); ++i) {
            REQUIRE(tiles[i].rows.bytes() <= limit);
            add_pairs(in_tiles, tiles[i].rows, tiles[i].dst_offset, tiles[i].src_offset);
        }
        REQUIRE(whole == in_tiles);
    }
}

TEST_CASE("the overlap test is exact") {
    std::mt19937 random(4);
    const std::array<std::byte, 512> memory{};
    int shared = 0;
    for (int trial = 0; trial < 20'000; ++trial) {
        const shape a = any_shape(random);
        const shape b = any_shape(random);
        const std::size_t a_start = random() % 60;
        const std::size_t b_start = random() % 60;
        byte_pairs a_bytes;
        byte_pairs b_bytes;
        add_pairs(a_bytes, a, a_start);
        add_pairs(b_bytes, b, b_start);
        const bool expected = std::ranges::any_of(a_bytes, [&](const auto& pair) {
            const auto found = b_bytes.lower_bound({pair.first, 0});
            return found != b_bytes.end() && found->first == pair.first;
        });
        REQUIRE(overlaps(&memory[a_start], a, &memory[b_start], b) == expected);
        shared += expected ? 1 : 0;
    }
    CHECK(shared > 2000);
    CHECK(shared < 18'000);
}

TEST_CASE("each kind of copy takes its route") {
    const shape column = make(8, {{100'000, 2048, 8}});
    const shape wide = make(1024, {{1000, 2048, 1024}});
    CHECK(choose_route({space::device, space::host}, shape(0)) == route::none);
    CHECK(choose_route({space::device, space::host}, shape(KiB)) == route::driver);
    CHECK(choose_route({space::host, space::device}, shape(KiB)) == route::packed);
    CHECK(choose_route({space::device, space::host}, make(8, {{10, 64, 8}})) == route::packed);
    CHECK(choose_route({space::device, space::host}, shape(64 * MiB)) == route::staged);
    CHECK(choose_route({.dst = space::device, .src = space::host, .one_thread = true},
                       shape(64 * MiB)) == route::driver);
    CHECK(choose_route({space::device, space::host}, shape(60 * KiB)) == route::driver);
    CHECK_FALSE(repays_waking({space::device, space::host}, shape(MiB + 1)));
    CHECK(repays_waking({space::device, space::host}, shape(4 * MiB)));
    CHECK_FALSE(repays_waking({space::device, space::host}, shape(4 * MiB), true));
    CHECK(repays_waking({.dst = space::device, .src = space::host, .partly_locked = true},
                        shape(KiB)));
    CHECK(choose_route({space::host, space::device}, column) == route::staged);
    CHECK(choose_route({space::device, space::pinned}, shape(GiB)) == route::driver);
    CHECK(choose_route({space::device, space::pinned}, column) == route::kernel);
    CHECK(choose_route({space::pinned, space::device}, column) == route::driver); // with gaps
    CHECK(choose_route({space::device, space::pinned}, make(8, {{100, 2048, 8}})) == route::driver);
    CHECK(choose_route({space::device, space::pinned}, make(43, {{100'000, 99, 43}})) ==
          route::driver);
    CHECK(choose_route({space::device, space::pinned}, wide) == route::driver);
    CHECK(choose_route({space::device, space::device, true}, column) == route::driver);
    CHECK(choose_route({space::device, space::device}, wide) == route::kernel);
    CHECK(choose_route({.dst = space::device, .src = space::device, .address_bits = 1}, wide) ==
          route::driver);
    CHECK(choose_route({space::device, space::device}, shape(2 * MiB + 1)) == route::driver);
    CHECK(choose_route({space::pinned, space::pinned}, shape(KiB)) == route::host);
    CHECK(choose_route({.dst = space::pinned, .src = space::pinned, .may_wait = false},
                       shape(KiB)) == route::kernel);
}

TEST_CASE("direct reads are tried only after slow buffered ones, and kept only if faster") {
    const auto after = [](std::initializer_list<double> rates) {
        read_policy policy;
        for (const double rate : rates) {
            const bool direct = policy.wants_direct(MiB);
            for (std::size_t done = 0; done < threshold::read_trial_bytes; done += MiB)
                policy.note(direct, MiB, std::chrono::duration<double>(MiB / rate));
        }
        CHECK_FALSE(policy.wants_direct(KiB));
        return policy.wants_direct(MiB);
    };
    CHECK_FALSE(after({}));
    CHECK_FALSE(after({5e9, 1e8}));
    CHECK(after({1e8}));
    CHECK(after({1e8, 2e8, 1e7}));
    CHECK_FALSE(after({1e8, 5e7, 1e7}));
}

TEST_CASE("the tightest cgroup limit on the way up counts") {
    namespace fs = std::filesystem;
    const fs::path root = fs::temp_directory_path() / ("ferry-cgroup-" + std::to_string(getpid()));
    const auto write = [&](const fs::path& file, const char* content) {
        fs::create_directories((root / file).parent_path());
        std::ofstream(root / file) << content;
    };
    const auto limit = [&](const char* membership) {
        write("self", membership);
        return cgroup_limits(root / "self", root);
    };
    write("job/cpu.max", "450000 100000\n");
    write("job/step/cpu.max", "max 100000\n");
    write("job/memory.max", "max\n");
    write("job/step/memory.max", "1073741824\n");
    write("memory/memory.limit_in_bytes", "9223372036854771712\n");
    write("memory/old/memory.limit_in_bytes", "1048576\n");
    write("cpu,cpuacct/old/cpu.cfs_quota_us", "50000\n");
    write("cpu,cpuacct/old/cpu.cfs_period_us", "100000\n");
    CHECK(limit("0::/job/step\n").cores == 4);
    CHECK(limit("0::/job/step\n").memory == GiB);
    CHECK(limit("3:memory:/old\n2:cpu,cpuacct:/old\n").cores == 1);
    CHECK(limit("3:memory:/old\n2:cpu,cpuacct:/old\n").memory == MiB);
    CHECK(limit("0::/elsewhere\n").cores == 0);
    CHECK(limit("0::/elsewhere\n").memory == 0);
    fs::remove_all(root);
}
