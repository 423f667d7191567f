#include <ferry/ferry.hpp>

#include <cmath>

#include "kernels.hpp"

void compute_forces(atoms all, neighbours near, const ferry::stream& s) {
    ferry::for_each_index(s, all.energy.size(), [=] FERRY_HOST_DEVICE(std::size_t i) {
        const auto potential = [](double r2) {
            return 4 / (r2 * r2 * r2) * (1 / (r2 * r2 * r2) - 1);
        };
        double force[3] = {};
        double energy = 0;
        for (int n = near.first[i]; n < near.first[i + 1]; ++n) {
            double d[3];
            double r2 = 0;
            for (int k = 0; k < 3; ++k) {
                d[k] = all.position.axis[k][i] - all.position.axis[k][near.list[n]];
                d[k] -= all.box * rint(d[k] / all.box);
                r2 += d[k] * d[k];
            }
            if (r2 >= cutoff * cutoff) continue;
            const double r6 = r2 * r2 * r2;
            for (int k = 0; k < 3; ++k) force[k] += 24 / r6 * (2 / r6 - 1) / r2 * d[k];
            energy += (potential(r2) - potential(cutoff * cutoff)) / 2;
        }
        for (int k = 0; k < 3; ++k) all.force.axis[k][i] = force[k];
        all.energy[i] = energy;
    });
}

void advance(atoms all, double kick, double drift, const ferry::stream& s) {
    ferry::for_each_index(s, all.energy.size(), [=] FERRY_HOST_DEVICE(std::size_t i) {
        for (int k = 0; k < 3; ++k) {
            all.velocity.axis[k][i] += kick * all.force.axis[k][i];
            all.position.axis[k][i] += drift * all.velocity.axis[k][i];
        }
    });
}
