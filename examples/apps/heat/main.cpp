// The heat equation in a cube, shared among MPI ranks along x, so that each halo is a strided face.
// Rank 0 checks the result against its own solution of the whole, and writes a slice as heat.ppm.

#include <mpi.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <utility>

import ferry;

void diffuse(ferry::device_grid<double, 3>& to, const ferry::device_grid<double, 3>& from,
             const ferry::stream& s);

namespace {

using ferry::all;
using ferry::interval;

constexpr int n = 48; // cells along each side, inside a cold wall
constexpr int side = n + 2;
constexpr int steps = 60;

ferry::host_grid<double, 3> two_hot_balls() {
    ferry::host_grid<double, 3> u({side, side, side});
    for (int z = 1; z <= n; ++z) {
        for (int y = 1; y <= n; ++y) {
            for (int x = 1; x <= n; ++x) {
                const bool hot = std::hypot(x - 20, y - 16, z - 24) < 9 ||
                                 std::hypot(x - 32, y - 33, z - 24) < 6;
                u(z, y, x) = hot ? 1 : 0;
            }
        }
    }
    return u;
}

/// Every rank gets the whole result.
ferry::host_grid<double, 3> solve(MPI_Comm ranks) {
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(ranks, &rank);
    MPI_Comm_size(ranks, &size);
    const int first = n * rank / size;
    const int width = n * (rank + 1) / size - first;
    const int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    const int right = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;

    const ferry::stream s{{.device = rank % ferry::device_count()}};
    auto whole = two_hot_balls();
    ferry::device_grid<double, 3> u({side, side, width + 2}, ferry::padded, s);
    ferry::copy(u, whole.slice(all, all, interval{first, first + width + 2}), s);
    auto next = u.clone(s);

    ferry::pinned_grid<double, 2> outgoing({side, side}, s);
    ferry::pinned_grid<double, 2> incoming({side, side}, s);
    const auto shift = [&](int from_x, int to_rank, int into_x, int from_rank) {
        if (to_rank != MPI_PROC_NULL) ferry::copy(outgoing, u.slice(all, all, from_x), s);
        // data() waits until the GPU has finished with each buffer.
        MPI_Sendrecv(outgoing.data(), side * side, MPI_DOUBLE, to_rank, 0, incoming.data(),
                     side * side, MPI_DOUBLE, from_rank, 0, ranks, MPI_STATUS_IGNORE);
        if (from_rank != MPI_PROC_NULL) ferry::copy(u.slice(all, all, into_x), incoming, s);
    };
    for (int step = 0; step < steps; ++step) {
        diffuse(next, u, s);
        swap(u, next);
        shift(width, right, 0, left);
        shift(1, left, width + 1, right);
    }

    ferry::fill(whole, 0);
    ferry::copy(whole.slice(all, all, interval{first + 1, first + 1 + width}),
                u.slice(all, all, interval{1, 1 + width}), s);
    MPI_Allreduce(MPI_IN_PLACE, whole.data(), side * side * side, MPI_DOUBLE, MPI_SUM, ranks);
    return whole;
}

bool write_picture(ferry::host_grid_view<const double, 2> slice) {
    constexpr int zoom = 8;
    std::ofstream file("heat.ppm", std::ios::binary);
    file << "P6 " << side * zoom << ' ' << side * zoom << " 255\n";
    for (int pixel = 0; pixel < side * zoom * side * zoom; ++pixel) {
        const double heat = slice(pixel / (side * zoom) / zoom, pixel % (side * zoom) / zoom);
        for (const int channel : {0, 1, 2}) { // from black through red and yellow to white
            file.put(
                static_cast<char>(std::lround(255 * std::clamp(3.5 * heat - channel, 0.0, 1.0))));
        }
    }
    return file.flush().good();
}

bool check(const ferry::host_grid<double, 3>& shared, int ranks) {
    const auto alone = solve(MPI_COMM_SELF);
    const bool same = std::equal(alone.data(), alone.data() + alone.size(), shared.data());
    const double centre = shared(24, 16, 20);
    std::printf("%d ranks: the hottest point has cooled to %.4f, %s on one rank.\n", ranks, centre,
                same ? "and every cell is as" : "but cells DIFFER from those");
    const bool written = write_picture(shared.slice(side / 2, all, all));
    std::puts(written ? "Wrote heat.ppm." : "Could not write heat.ppm.");
    return same && written && centre > 0 && centre < 1;
}

} // namespace

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    if (!ferry::gpu_available()) ferry::use_backend("cpu");
    int rank = 0;
    int size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size > n && rank == 0) std::printf("Use at most %d ranks, one for each plane.\n", n);
    const bool right = size <= n && [&] {
        const auto shared = solve(MPI_COMM_WORLD);
        return rank != 0 || check(shared, size);
    }();
    MPI_Finalize();
    return right ? 0 : 1;
}
