// Lennard-Jones molecular dynamics: a crystal melts in a periodic box, and its energy is conserved.
// The same code runs with separate host and device arrays, and with zero-copy ones.

#include <array>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

import ferry;

#include "kernels.hpp"

namespace {

constexpr int cells = 5; // of four atoms, along each side
constexpr int count = 4 * cells * cells * cells;
constexpr double spacing = 1.68;
constexpr double box = cells * spacing;
constexpr double skin = 0.45;
constexpr double time_step = 0.002;
constexpr int steps_per_list = 20;

template <class Mode> class simulation {
public:
    simulation() {
        std::array<std::vector<double>, 3> position;
        std::array<std::vector<double>, 3> velocity;
        std::mt19937 random(1);
        std::normal_distribution<double> thermal(0, 1.2);
        ferry::batch upload;
        for (int k = 0, period = 4; k < 3; ++k, period *= cells) {
            for (int i = 0; i < count; ++i) {
                const bool centred = i % 4 != 3 && i % 4 != k;
                const int cell = i / period % cells;
                position[k].push_back(spacing * (cell + (centred ? 0.5 : 0)));
                velocity[k].push_back(thermal(random));
            }
            position_[k] = array(count, s_);
            velocity_[k] = array(count, s_);
            force_[k] = ferry::device_span<double>(count, s_);
            upload.add(position_[k].device(), position[k]).add(velocity_[k].device(), velocity[k]);
        }
        ferry::copy(upload, s_); // six arrays in one transfer; the vectors may go right after
        rebuild_list();
        forces();
    }

    void run(int steps) {
        for (int step = 1; step <= steps; ++step) {
            advance(on_stream(), time_step / 2, time_step, s_);
            if (step % steps_per_list == 0) rebuild_list();
            forces();
            advance(on_stream(), time_step / 2, 0, s_);
        }
    }

    double energy() {
        energy_.download(s_);
        for (array& v : velocity_) v.download(s_);
        // No synchronize: host() is an owner, so it waits for its download.
        double total = std::reduce(energy_.host().begin(), energy_.host().end());
        for (const array& axis : velocity_) {
            for (const double v : axis.host()) total += v * v / 2;
        }
        return total / count;
    }

    [[nodiscard]] std::size_t pairs() const { return neighbours_.values.size(); }

private:
    using array = ferry::mirror<double, Mode>;

    /// ferry cannot see views inside a struct, so they come from on().
    atoms on_stream() {
        const auto each = [&](auto& v) { return vectors{{v[0].on(s_), v[1].on(s_), v[2].on(s_)}}; };
        return {each(position_), each(velocity_), each(force_), energy_.on(s_), box};
    }

    void forces() {
        compute_forces(on_stream(),
                       {neighbours_.offsets.read_on(s_), neighbours_.values.read_on(s_)}, s_);
    }

    static bool near(const std::array<ferry::pinned_view<double>, 3>& position, int i, int j) {
        double r2 = 0;
        for (const auto& axis : position) {
            const double d = axis[i] - axis[j];
            r2 += std::pow(d - box * std::rint(d / box), 2);
        }
        return r2 < std::pow(cutoff + skin, 2);
    }

    void rebuild_list() {
        for (array& x : position_) x.download(s_);
        // Views, so that the loop below waits once and not at each access.
        const std::array position{position_[0].host().view(), position_[1].host().view(),
                                  position_[2].host().view()};
        std::vector<std::vector<int>> lists(count);
        for (int i = 0; i < count; ++i) {
            for (int j = 0; j < count; ++j) {
                if (i != j && near(position, i, j)) lists[i].push_back(j);
            }
        }
        neighbours_ = ferry::to_device_jagged<int>(lists, s_); // queued kernels keep the old ones
    }

    ferry::stream s_;
    std::array<array, 3> position_;
    std::array<array, 3> velocity_;
    std::array<ferry::device_span<double>, 3> force_;
    array energy_{count, s_};
    ferry::jagged<int, int> neighbours_;
};

/// Gives the final energy of an atom, or NaN if it has drifted.
template <class Mode> double simulate(const char* name) {
    simulation<Mode> system;
    const double before = system.energy();
    const std::size_t pairs_before = system.pairs();
    system.run(400);
    const double after = system.energy();
    std::printf("%-9s energy per atom %.5f -> %.5f, neighbours %zu -> %zu\n", name, before, after,
                pairs_before, system.pairs());
    return std::abs(after - before) < 1e-3 ? after : NAN;
}

} // namespace

int main() {
    if (!ferry::gpu_available()) ferry::use_backend("cpu");
    const double separate = simulate<ferry::separate>("separate");
    const double zero_copy = simulate<ferry::zero_copy>("zero-copy");
    const bool right = separate == zero_copy;
    std::puts(right ? "Energy is conserved, and the two modes agree." : "WRONG RESULT");
    return right ? 0 : 1;
}
