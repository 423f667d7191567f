#pragma once

#include "runtime/journal.hpp"

#include <string>

namespace ferry::detail {

/// Subscribes the readers that the settings ask for. False if there are none.
bool start_diagnostics();

/// One line for each live span, largest first; empty if there is none.
std::string live_spans();

// The readers.
void check_order(const record& entry);
void check_contents(const record& entry);
void add_to_profile(const record& entry);
std::string profile_table();

/// Writes to the standard error stream, in one piece.
void tell_user(const std::string& message) noexcept;

} // namespace ferry::detail
