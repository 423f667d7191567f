// Random programs, run on ferry and on plain vectors side by side.
// FERRY_MODEL_STEPS sets their total length, and FERRY_MODEL_SEED the first seed.

#include <variant>

#include "support/prelude.hpp"

TEST_SUITE_BEGIN("model");

namespace {

using owner = std::variant<ALL_OWNERS, ferry::device_span<int, ferry::growable_allocator<int>>>;

struct slot {
    owner real;
    std::vector<int> model;
    const ferry::stream* last = nullptr; ///< The stream of its last use, until the host has waited.
    /// From `on`, until a resize or `done_on`.
    std::optional<ferry::device_view<int>> kept = std::nullopt;
    /// Adds 1 to each element, until a resize.
    ferry::graph step = {};
};

class program {
public:
    program(std::size_t seed, std::span<const ferry::stream> shared) : random_(seed) {
        own_ = free_stream(static_cast<int>(below(ferry::device_count())));
        for (const ferry::stream& s : shared) streams_.push_back(&s);
        streams_.push_back(&own_);
    }

    /// The step at which the two first differed, if they did.
    std::optional<std::size_t> run(std::size_t steps) {
        for (std::size_t i = 0; i < steps; ++i) {
            if (!step()) return i;
        }
        return std::ranges::all_of(slots_, agrees) ? std::nullopt : std::optional(steps);
    }

private:
    std::size_t below(std::size_t n) { return random_() % n; }
    int some_value() { return static_cast<int>(below(1'000'000)); }
    std::size_t some_size() { return below(below(400) == 0 ? 300'000 : 300); }

    static bool agrees(slot& x) {
        return std::visit([&](auto& real) { return contents(real) == x.model; }, x.real);
    }

    /// Calls `action` with a stream, ordered as the user must after the slots' last uses; or none.
    template <class Action>
    void on_some_stream(std::initializer_list<slot*> used, const Action& action) {
        const ferry::stream* const s = below(5) == 0 ? nullptr : streams_[below(streams_.size())];
        for (slot* x : used) {
            if (s != nullptr && x->last != nullptr && x->last != s) s->wait(*x->last);
            x->last = s != nullptr ? s : x->last;
        }
        s != nullptr ? action(*s) : action();
    }

    bool step() {
        slot& a = slots_[below(slots_.size())];
        slot& b = slots_[below(slots_.size())];
        switch (below(17)) {
        case 0: make(a); break;
        case 1: std::swap(a, b); break;
        case 2: resize(a); break;
        case 3: fill(a); break;
        case 4:
        case 5: copy(a, b, 1); break;
        case 6: copy(a, b, 2 + below(3)); break;
        case 7: batch(a, b); break;
        case 8: kernel(a); break;
        case 9: disturb(a); break;
        case 10: launch(a); break;
        case 11: replay(a); break;
        case 12: kernel(a); break;
        case 13:
        case 14: return touch(a);
        default: return below(3) != 0 || agrees(a);
        }
        return true;
    }

    void make(slot& x) {
        x = {}; // with its work still in flight
        x.model.assign(some_size(), some_value());
        const int value = x.model.empty() ? 0 : x.model[0];
        const std::size_t n = x.model.size();
        const std::size_t kind = below(has_extensions() ? 40 : 39);
        on_some_stream({}, [&](const auto&... s) {
            if (kind < 6)
                x.real.emplace<0>(n, value, s...);
            else if (kind < 14)
                x.real.emplace<1>(n, value, s...);
            else if (kind < 35)
                x.real.emplace<2>(n, value, s...);
            else if (kind < 39)
                x.real.emplace<3>(n, value, s...);
            else
                x.real.emplace<4>(n, value, s...);
        });
    }

    void resize(slot& x) {
        const int value = some_value();
        x.model.resize(some_size(), value);
        x.kept.reset();
        x.step = {};
        on_some_stream({&x}, [&](const auto&... s) {
            std::visit(
                [&](auto& real) {
                    real.resize(x.model.size(), value, s...);
                    if (value % 4 == 0) real.shrink_to_fit(s...);
                },
                x.real);
        });
    }

    void fill(slot& x) {
        const int value = some_value();
        const std::size_t n = below(x.model.size() + 1);
        std::fill_n(x.model.begin(), n, value);
        on_some_stream({&x}, [&](const auto&... s) {
            std::visit([&](auto& real) { ferry::fill(real.first(n), value, s...); }, x.real);
        });
    }

    /// From every `stride`-th element of the source.
    void copy(slot& to, slot& from, std::size_t stride) {
        if (&to == &from) return;
        const std::size_t n = std::min(to.model.size(), from.model.size() / stride);
        for (std::size_t i = 0; i < n; ++i) to.model[i] = from.model[i * stride];
        on_some_stream({&to, &from}, [&](const auto&... s) {
            std::visit(
                [&](auto& dst, auto& src) {
                    ferry::copy(dst.first(n), ferry::as_grid(src, {n, stride}).slice(ferry::all, 0),
                                s...);
                },
                to.real, from.real);
        });
    }

    /// Copies runs of seven, from the far end of the source.
    void batch(slot& to, slot& from) {
        if (&to == &from) return;
        const std::size_t n = std::min({to.model.size(), from.model.size(), std::size_t{2000}});
        ferry::batch copies;
        for (std::size_t i = 0; i + 7 <= n; i += 7) {
            std::copy_n(&from.model[n - i - 7], 7, &to.model[i]);
            std::visit([&](auto& dst,
                           auto& src) { copies.add(dst.subspan(i, 7), src.subspan(n - i - 7, 7)); },
                       to.real, from.real);
        }
        on_some_stream({&to, &from}, [&](const auto&... s) { ferry::copy(copies, s...); });
    }

    template <class Action> static void if_gpu_reaches(slot& x, const Action& action) {
        if (!on_cpu() && ferry::device_count() > 1) return; // it would need the span's own device
        std::visit(
            [&]<class Owner>(Owner& real) {
                if constexpr (Owner::memory_space != ferry::space::host) action(real);
            },
            x.real);
    }

    /// One that ferry does not see, on a view that is kept.
    void kernel(slot& x) {
        if_gpu_reaches(x, [&](auto& real) {
            for (int& value : x.model) ++value;
            if (x.last != nullptr) own_.wait(*x.last);
            x.last = &own_;
            if (!x.kept) x.kept = real.on(own_);
            launch_add(*x.kept, 1, own_);
        });
    }

    void launch(slot& x) {
        if_gpu_reaches(x, [&](auto& real) {
            const std::size_t n = below(x.model.size() + 1);
            for (int& value : std::span(x.model).first(n)) ++value;
            const ferry::device_view<int> part = real.first(n);
            on_some_stream({&x}, [&](const auto&... s) { add_tracked(part, 1, {s...}); });
        });
    }

    void replay(slot& x) {
        if (!has_graphs() || on_hip()) return; // there another thread's wait invalidates a capture
        if_gpu_reaches(x, [&](auto& real) {
            if (!x.step) {
                x.step = own_.capture([&] {
                    ferry::device_span<int> temporary(real.size(), ferry::no_init, own_);
                    copy_tracked(temporary.view(), real.unsynchronized(), own_);
                    add_tracked(temporary, 1, own_);
                    copy_tracked(real.unsynchronized(), temporary.view(), own_);
                });
            }
            for (int& value : x.model) ++value;
            const ferry::stream& s = *streams_[below(streams_.size())];
            const ferry::stream& on = s.device() == own_.device() ? s : own_;
            if (x.last != nullptr && x.last != &on) on.wait(*x.last);
            x.last = &on;
            x.step.launch(on);
        });
    }

    /// The host reads an element through the owner or a part of it, and then writes it.
    bool touch(slot& x) {
        if (x.model.empty()) return true;
        const std::size_t i = below(x.model.size());
        const int value = some_value();
        return std::visit(
            [&]<class Owner>(Owner& real) {
                if constexpr (Owner::memory_space == ferry::space::device) {
                    return real.read(i) == x.model[i];
                } else {
                    int& element = value % 2 == 0 ? real[i] : real.subspan(i)[0];
                    return std::exchange(element, value) == std::exchange(x.model[i], value);
                }
            },
            x.real);
    }

    void disturb(slot& x) {
        const std::size_t what = below(200);
        if (what < 30) {
            const std::chrono::microseconds delay(below(300));
            streams_[below(streams_.size())]->enqueue(
                [delay] { std::this_thread::sleep_for(delay); });
        } else if (what < 35) { // a new stream, while spans made on the old one live on
            ferry::stream next = free_stream(own_.device());
            next.wait(own_);
            own_ = std::move(next);
            for (slot& each : slots_) each.kept.reset();
        } else if (what == 35) {
            ferry::trim();
        } else if (what < 60) {
            x.kept.reset();
            if_gpu_reaches(x, [&](auto& real) { real.done_on(own_); });
        }
    }

    std::mt19937_64 random_;
    ferry::stream own_;
    std::vector<const ferry::stream*> streams_;
    std::array<slot, 8> slots_;
};

void run_programs(std::size_t steps) {
    constexpr std::size_t threads = 3;
    const std::array shared{ferry::stream(), free_stream(), free_stream(ferry::device_count() - 1)};
    const std::size_t first_seed = setting("FERRY_MODEL_SEED", 1);
    std::vector<std::future<std::optional<std::size_t>>> results;
    for (std::size_t i = 0; i < threads; ++i) {
        results.push_back(std::async(std::launch::async, [&, i] {
            return program(first_seed + i, shared).run(steps / threads);
        }));
    }
    for (std::size_t i = 0; i < threads; ++i) {
        const auto wrong = results[i].get();
        CHECK_MESSAGE(!wrong, "seed ", first_seed + i, " went wrong at step ", wrong.value_or(0));
    }
}

} // namespace

TEST_CASE("random programs agree with a sequential model") {
    const std::size_t before = in_use(ferry::space::device);
    run_programs(setting("FERRY_MODEL_STEPS", 30'000));
    CHECK(in_use(ferry::space::device) == before);
}

TEST_CASE("random correct programs give the checker nothing to report") {
    if (in_own_process({"FERRY_CHECK=1"})) run_programs(6000);
}
