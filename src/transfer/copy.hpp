#pragma once

#include "transfer/job.hpp"
#include "transfer/route.hpp"
#include "transfer/submission.hpp"

#include <optional>

namespace ferry::detail {

/// Runs a copy on the stream, or with none to its end.
void run_copy(const job& work, timeline* stream);

/// For a job whose accesses the checker has already heard of. A test may name the route.
void run_announced(const job& work, timeline* stream, std::optional<route> forced = std::nullopt);

void announce(const job& work, const submission& order);
/// Tells the checker what the rules promise once the call returns.
void announce_outcome(const job& work, timeline* stream);

[[nodiscard]] situation situation_of(const job& work) noexcept;

} // namespace ferry::detail
