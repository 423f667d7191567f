// Conjugate gradients, run step by step and then as a graph. Either way the host reads the residual
// from a pinned owner, which waits for it. There is no synchronize() here.

#include <chrono>
#include <cmath>
#include <cstdio>
#include <vector>

import ferry;

#include "kernels.hpp"

namespace {

constexpr std::size_t n = 2000;
constexpr double tolerance = 1e-18; // of the residual's square

struct solution {
    std::vector<double> x;
    int steps = 0;
    double microseconds_per_step = 0;
};

solution solve(const std::vector<double>& b, bool as_graph) {
    const ferry::stream s;
    vector x(n, s);
    vector r = ferry::to_device(b, s);
    vector p = r.clone(s);
    vector r_r(1, s);
    ferry::pinned_span<double> residual(1, s);
    dot(r_r, r, r, s);

    const auto step = [&] {
        vector a_p(n, ferry::no_init, s);
        vector p_a_p(1, ferry::no_init, s);
        const vector old_r_r = r_r.clone(s);
        multiply(a_p, p, s);
        dot(p_a_p, p, a_p, s);
        combine(x, x, 1, r_r, p_a_p, p, s);
        combine(r, r, -1, r_r, p_a_p, a_p, s);
        dot(r_r, r, r, s);
        combine(p, r, 1, r_r, old_r_r, p, s);
        ferry::copy(residual, r_r, s);
    };
    const ferry::graph captured = as_graph ? s.capture(step) : ferry::graph();

    int steps = 0;
    const auto start = std::chrono::steady_clock::now();
    do {
        captured ? captured.launch(s) : step();
    } while (++steps < 10'000 && residual[0] > tolerance);
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    return {ferry::to_vector(x, s), steps, time.count() / steps};
}

} // namespace

int main() {
    if (!ferry::gpu_available()) ferry::use_backend("cpu");
    std::vector<double> b(n);
    for (std::size_t i = 0; i < n; ++i) b[i] = std::sin(static_cast<double>(i * i));

    solve(b, false); // loads the kernels
    const solution eager = solve(b, false);
    const solution graph = solve(b, true);
    std::printf("eager: %d steps of %.0f us\ngraph: %d steps of %.0f us\n", eager.steps,
                eager.microseconds_per_step, graph.steps, graph.microseconds_per_step);

    const std::vector<double>& x = graph.x;
    bool right = graph.steps == eager.steps && x == eager.x;
    for (std::size_t i = 1; i + 1 < n; ++i)
        right = right && std::abs(2.01 * x[i] - x[i - 1] - x[i + 1] - b[i]) < 1e-8;
    std::puts(right ? "Both solve the system, in the same steps." : "WRONG RESULT");
    return right ? 0 : 1;
}
