#pragma once

#include <ferry/detail/checks.hpp>
#include <ferry/space.hpp>

#include <sstream>
#include <string>

namespace ferry::inline FERRY_ABI::detail {

/// Prints as "1.5 GiB".
struct in_bytes {
    std::size_t value;
};

/// Prints in quotes, with control characters escaped, so that a user's text stays one line of text.
struct quoted {
    std::string_view value;
};

/// Prints as "made at main.cpp:12".
struct made_at {
    call_site site;
};

std::ostream& operator<<(std::ostream& out, made_at place);
std::ostream& operator<<(std::ostream& out, in_bytes size);
std::ostream& operator<<(std::ostream& out, quoted label);
std::ostream& operator<<(std::ostream& out, const count& number);
/// Prints as "main.cpp:12".
std::ostream& operator<<(std::ostream& out, call_site site);

/// Joins the parts of a message.
template <class... Parts> [[gnu::cold, gnu::noinline]] std::string text(const Parts&... parts) {
    std::ostringstream out;
    out.imbue(std::locale::classic());
    (out << ... << parts);
    return std::move(out).str();
}

std::string_view name_of(space where) noexcept;
std::string_view name_of(copy_kind kind) noexcept;

/// `"positions" (device)`, or `<role> (device)` without a label.
std::string name_span(std::string_view label, std::string_view role, space where);

} // namespace ferry::inline FERRY_ABI::detail
