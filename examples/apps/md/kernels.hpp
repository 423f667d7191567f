#pragma once

// What main.cpp, which imports ferry, shares with kernels.cu, which includes it.

inline constexpr double cutoff = 2.5;

/// One array for each of x, y and z.
struct vectors {
    ferry::device_view<double> axis[3]; // NOLINT(modernize-avoid-c-arrays): kernels index it
};

struct atoms {
    vectors position;
    vectors velocity;
    vectors force;
    ferry::device_view<double> energy; ///< Each atom's share of the potential energy.
    double box;
};

/// Atom i's neighbours are `list[first[i]]` up to `list[first[i + 1]]`.
struct neighbours {
    ferry::device_view<const int> first;
    ferry::device_view<const int> list;
};

void compute_forces(atoms all, neighbours near, const ferry::stream& s);
/// Adds `kick` times the force to each velocity, then `drift` times the velocity to each position.
void advance(atoms all, double kick, double drift, const ferry::stream& s);
