#pragma once

// The last include of a test file, since GCC wants every #include before any import.

#include "support/faults.hpp"
#include "support/harness.hpp"

#ifdef FERRY_TEST_INCLUDES
#include <ferry/ferry.hpp>
#else
import ferry;
#endif

#include "support/kernels.hpp"
#include "support/raw_graph.hpp"

inline ferry::stream free_stream(int device = 0) {
    return ferry::stream({.device = device, .non_blocking = true});
}

/// Keeps a stream busy for a while.
inline void keep_busy(const ferry::stream& s) {
    ferry::device_span<int> large(16 * MiB, ferry::no_init, s);
    for (int i = 0; i < 20; ++i) ferry::fill(large, i, s);
}

/// Runs `work` while a kernel that adds 1 to `values` is held up on the default stream.
template <class Work> void behind_default_stream(ferry::device_view<int> values, const Work& work) {
    const ferry::stream standard = ferry::stream::borrow(nullptr);
    hold held(standard);
    launch_add(values, 1, standard);
    held.release_soon();
    work();
}

/// The elements of any flat memory, by a blocking copy.
template <class Memory> std::vector<int> contents(const Memory& memory) {
    return ferry::to_vector(memory);
}

/// The message of the error that the action throws, which must have this code.
template <class Action> std::string refusal(ferry::errc code, const Action& action) {
    try {
        (void)action();
    } catch (const ferry::error& e) {
        if (code != e.code() && names_missing_feature(e.what())) throw;
        CHECK_MESSAGE(static_cast<int>(e.code()) == static_cast<int>(code), std::string(e.what()));
        return e.what();
    }
    FAIL_CHECK("it did not throw");
    return {};
}

/// Checks that the expression throws a ferry::error with this code, whose message has these words.
#define CHECK_REFUSED(code, words, ...)                                                            \
    CHECK_SAYS(refusal(ferry::errc::code, [&] { return __VA_ARGS__; }), words)

#define CHECK_SAYS(message, words)                                                                 \
    CHECK(doctest::String(std::string(message).c_str()) ==                                         \
          doctest::Contains(std::string(words).c_str()))

/// All four kinds of owner, for TEST_CASE_TEMPLATE.
#define ALL_OWNERS                                                                                 \
    ferry::host_span<int>, ferry::pinned_span<int>, ferry::device_span<int>,                       \
        ferry::managed_span<int>

inline std::size_t in_use(ferry::space where) { return ferry::stats(where).in_use; }
inline std::size_t reserved(ferry::space where) { return ferry::stats(where).reserved; }
