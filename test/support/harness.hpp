#pragma once

// What the tests need that has nothing to do with ferry's types.

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <future>
#include <memory>
#include <numeric>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

using namespace std::chrono_literals;

inline constexpr std::size_t KiB = 1024;
inline constexpr std::size_t MiB = 1024 * KiB;
inline constexpr std::size_t GiB = 1024 * MiB;

// For doctest::skip. None of them starts a back end in a process of its own.
bool on_cpu();
bool on_cuda();
bool on_hip();
/// Pools, growth, `pin` and advice, which the other back ends refuse or do without.
inline bool has_extensions() { return on_cpu() || on_cuda(); }
bool has_graphs();
bool has_managed();
/// Under FERRY_TEST_MAY_LACK: whether this error makes the test count as skipped.
bool names_missing_feature(std::string_view message);
/// QEMU's own memory counts as the process's, and grows with the address space in use. It ignores
/// MADV_DONTFORK and RLIMIT_AS, and dies when a forked child starts a thread.
inline bool is_emulated() { return !std::string_view(FERRY_EMULATOR).empty(); }
bool has_two_devices();
bool under_sanitizer();
bool has_program(const std::string& name);

/// From the environment, for the long runs.
std::size_t setting(const char* name, std::size_t otherwise);

/// How this test case ended in a process of its own.
struct rerun_result {
    int status;
    std::string output;
};

/// Runs the current test case again in a new process, with more environment variables and
/// perhaps under a tool. There it
/// returns nothing, and the test goes on.
std::optional<rerun_result> rerun(const std::vector<std::string>& environment = {},
                                  const std::string& under = {});

/// True in the new process. The old one checks that it passed in silence, and gets false.
bool in_own_process(const std::vector<std::string>& environment = {});

/// first, first + 1, and so on.
inline std::vector<int> counting(std::size_t n, int first = 1) {
    std::vector<int> values(n);
    std::iota(values.begin(), values.end(), first);
    return values;
}

/// From 1 to `most`, with each order of magnitude as likely.
inline std::size_t log_uniform(std::mt19937_64& random, std::size_t most) {
    const double share = std::uniform_real_distribution<>()(random);
    return static_cast<std::size_t>(std::pow(static_cast<double>(most), share));
}

template <class Range, class T> bool all_equal(const Range& range, const T& value) {
    return !std::ranges::empty(range) &&
           std::ranges::all_of(range, [&](const auto& x) { return x == value; });
}

/// A line such as "VmRSS" or "Threads" of /proc/self/status.
std::size_t process_status(const std::string& key);

/// The cores that this thread may use.
std::size_t usable_threads();
/// How many of ferry's copy threads exist.
std::size_t copy_threads();

/// Makes this thread's nth `new` from now throw, counting from 0. Not under a sanitizer.
void fail_allocation(std::optional<std::size_t> nth);

/// For the rest of the process, which should be the test's own.
void bind_to_one_core();
