// Random strided copies and fills between every pair of spaces, by every route that can carry
// them, against a plain nested loop. Whole buffers are compared, so every gap is a guard.

#include "api/entry.hpp"
#include "transfer/copy/copy.hpp"

#include <doctest/doctest.h>
#include <ferry/ferry.hpp>

#include <cstring>
#include <map>
#include <numeric>
#include <random>

// The rest of support/harness.hpp would clash with ferry::detail.
bool has_managed();
std::size_t setting(const char* name, std::size_t otherwise);

TEST_SUITE_BEGIN("routes");

using namespace ferry::detail;
using ferry::copy_kind;
using ferry::space;

namespace {

using bytes = std::vector<std::byte>;
constexpr std::size_t buffer_bytes = 6 * MiB;
constexpr std::size_t guard_bytes = 64;

const std::size_t trials = setting("FERRY_ROUTES_TRIALS", 1600);

/// One buffer in each space.
struct buffers {
    ferry::host_span<std::byte> host{buffer_bytes};
    ferry::pinned_span<std::byte> pinned{buffer_bytes};
    ferry::device_span<std::byte> device{buffer_bytes};
    ferry::managed_span<std::byte> managed{has_managed() ? buffer_bytes : 0};

    region flat(space where, std::size_t size) {
        const std::array all{describe(host.first(size)), describe(pinned.first(size)),
                             describe(device.first(size)),
                             describe(managed.first(has_managed() ? size : 0))};
        return all[static_cast<std::size_t>(
            where == space::managed && !has_managed() ? space::device : where)];
    }
};

copy_kind kind_for(const region& dst, const region& src) {
    using enum ferry::copy_kind;
    if (dst.where == space::managed || src.where == space::managed) return automatic;
    if (dst.where == space::device)
        return src.where == space::device ? device_to_device : host_to_device;
    return src.where == space::device ? device_to_host : host_to_host;
}

void copy_flat(const region& dst, const region& src) { copy(kind_for(dst, src), dst, src, {}, {}); }

/// A strided region, and the part of its buffer that matters.
struct side {
    region whole;
    region grid;
    std::size_t offset;
};

class trial {
public:
    explicit trial(std::mt19937& random) : random_(random) {
        constexpr std::array<std::size_t, 8> sizes{1, 2, 3, 4, 8, 12, 16, 24};
        shape_.element_size = sizes[below(sizes.size())];
        shape_.rank = 1 + static_cast<int>(below(below(8) == 0 ? ferry::max_rank : 4));
        // Mostly small. Now and then large enough for several chunks and threads.
        std::size_t left = (below(12) == 0 ? 700 * KiB : 6 * KiB) / shape_.element_size;
        for (int i = 0; i < shape_.rank; ++i) {
            const std::size_t max =
                i + 1 == shape_.rank ? left : std::min<std::size_t>(left, 2 << below(7));
            shape_.extents[i] = below(40) == 0 ? 0 : 1 + below(max);
            left /= std::max<std::size_t>(shape_.extents[i], 1);
        }
    }

    /// Lays the shape out with its axes in any order, and with or without gaps.
    side lay_out(buffers& memory, space where) {
        const std::size_t size = shape_.element_size;
        const std::size_t unit = below(4) == 0 ? 1 : size; // of the gaps: foreign pitches are odd
        std::vector<int> order(static_cast<std::size_t>(shape_.rank));
        std::iota(order.rbegin(), order.rend(), 0);
        if (below(3) == 0) std::ranges::shuffle(order, random_);
        region grid = shape_;
        std::size_t stride = size;
        for (const int i : order) {
            if (below(3) == 0 && stride * 2 < buffer_bytes / 8) {
                stride += std::min(unit * (1 + below(5)),
                                   i == order[0] ? size : stride / 4 / unit * unit);
            }
            grid.strides[i] = stride;
            stride *= std::max<std::size_t>(grid.extents[i], 1);
        }
        const std::size_t offset = guard_bytes + unit * below(4);
        const region whole = memory.flat(where, offset + stride + guard_bytes);
        grid.data = static_cast<const std::byte*>(whole.data) + offset;
        grid.where = whole.where;
        return {whole, grid, offset};
    }

    bytes scramble(const side& target) {
        bytes noise(target.whole.extents[0]);
        std::uint32_t state = random_();
        for (std::byte& b : noise)
            b = static_cast<std::byte>((state = state * 1664525 + 1013904223) >> 24);
        copy_flat(target.whole, region_of(noise));
        return noise;
    }

private:
    std::size_t below(std::size_t n) { return random_() % n; }

    std::mt19937& random_;
    region shape_;
};

void nested_loop(std::byte* to, const region& dst, const std::byte* from, const region& src,
                 int axis = 0) {
    if (axis == dst.rank) return void(std::memcpy(to, from, dst.element_size));
    for (std::size_t i = 0; i < dst.extents[axis]; ++i) {
        nested_loop(to + i * dst.strides[axis], dst, from + i * src.strides[axis], src, axis + 1);
    }
}

/// Whether the route gives the right result here, however slowly.
bool can_take(route chosen, const route_inputs& in, const shape& rows) {
    const bool pageable = in.dst == space::host || in.src == space::host;
    const bool host_only = in.dst <= space::pinned && in.src <= space::pinned;
    if (rows.width == 0) return chosen == route::none;
    switch (chosen) {
    case route::none: return false;
    case route::host: return host_only;
    case route::driver: return !in.partly_locked && (!host_only || rows.rank <= 1);
    case route::kernel: return !pageable && !in.two_devices;
    case route::packed: return pageable && !host_only && !in.partly_locked;
    case route::staged: return pageable && !host_only;
    }
    return false;
}

bool holds(const side& target, const bytes& expected) {
    bytes got(expected.size());
    copy_flat(region_of(got), target.whole);
    return got == expected;
}

} // namespace

TEST_CASE("every route copies what a nested loop does, and nothing else") {
    const ferry::stream s;
    buffers targets;
    buffers sources;
    std::mt19937 random(5);
    std::map<route, int> taken;
    for (int number = 0; std::cmp_less(number, trials); ++number) {
        CAPTURE(number);
        trial t(random);
        const side dst = t.lay_out(targets, static_cast<space>(number % 4));
        const side src = t.lay_out(sources, static_cast<space>(number / 4 % 4));
        const bytes source = t.scramble(src);
        const copy_task work = check_copy(kind_for(dst.grid, src.grid), dst.grid, src.grid);
        using enum route;
        for (const route chosen : {none, host, driver, kernel, packed, staged}) {
            if (!can_take(chosen, route_inputs_of(work), work.rows)) continue;
            if (chosen == driver && work.rows.rows() > 2000)
                continue; // a call for each row, at worst
            CAPTURE(name_of(chosen));
            bytes expected = t.scramble(dst);
            nested_loop(&expected[dst.offset], dst.grid, &source[src.offset], src.grid);
            // Between pageable ranges the driver is only ever chosen with a stream.
            const bool needs_stream =
                chosen == driver && work.dst.pageable() && work.src.pageable();
            const std::array operands{&work.dst, &work.src};
            submission order(number % 3 == 0 && !needs_stream ? nullptr : state_of(s), operands);
            submit_copy(work, order, chosen);
            REQUIRE(holds(dst, expected));
            ++taken[chosen];
        }
        REQUIRE(can_take(choose_route(route_inputs_of(work), work.rows), route_inputs_of(work),
                         work.rows));
        REQUIRE(holds(src, source));
    }
    for (const auto& [chosen, count] : taken) CHECK(std::cmp_greater(count, trials / 32));
    CHECK(taken.size() == 6);
}

TEST_CASE("a fill writes what a nested loop does, and nothing else") {
    const ferry::stream s;
    buffers targets;
    std::mt19937 random(6);
    for (int number = 0; std::cmp_less(number, trials / 2); ++number) {
        CAPTURE(number);
        trial t(random);
        const side dst = t.lay_out(targets, static_cast<space>(number % 4));
        bytes expected = t.scramble(dst);
        bytes value(expected.begin(), expected.begin() + guard_bytes);
        if (number % 5 == 0) std::ranges::fill(value, value[0]);
        nested_loop(&expected[dst.offset], dst.grid, value.data(), region());
        fill(dst.grid, value.data(), s, {});
        REQUIRE(holds(dst, expected));
    }
}

TEST_CASE("a ragged copy on the device moves exactly its bytes, at any alignment") {
    const ferry::stream s;
    bytes noise(MiB + 8 * KiB);
    std::mt19937 random(8);
    std::ranges::generate(noise, [&] { return static_cast<std::byte>(random() | 1); });
    const auto source = ferry::to_device(noise, s);
    ferry::device_span<std::byte> target(noise.size(), s);
    for (std::size_t to = 0; to <= 16; ++to) {
        for (const std::size_t from : {to, std::size_t{random() % 16}}) {
            // Around the end of a piece.
            const std::size_t size = MiB + 2 * KiB - to + random() % 3 - 1;
            ferry::fill(target, std::byte{0}, s);
            ferry::copy(target.subspan(to, size), source.subspan(from, size), s);
            bytes expected(noise.size());
            std::memcpy(&expected[to], &noise[from], size);
            REQUIRE(std::ranges::equal(ferry::to_host(target, s), expected));
        }
    }
}
