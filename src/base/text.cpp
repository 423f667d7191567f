#include "base/text.hpp"

#include <array>
#include <iomanip>

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// A span from `emplace_back` or `make_unique` has its site in a standard header.
bool is_users(call_site site) {
    const std::string_view path = site.file != nullptr ? site.file : "";
    // Intel's compiler gives only the file's name.
    return !path.empty() && path.find("/include/c++/") == std::string_view::npos &&
           path != "stl_construct.h" && path != "unique_ptr.h";
}

} // namespace

std::ostream& operator<<(std::ostream& out, in_bytes size) {
    constexpr std::array units{" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
    auto amount = static_cast<double>(size.value);
    const auto* unit = units.begin();
    for (std::size_t left = size.value; left >= 1024; left /= 1024, ++unit) amount /= 1024;
    return out << text(std::fixed, std::setprecision(unit == units.begin() ? 0 : 1), amount, *unit);
}

std::ostream& operator<<(std::ostream& out, quoted label) {
    constexpr std::string_view hex = "0123456789abcdef";
    out << '"';
    for (const char c : label.value) {
        const auto code = static_cast<unsigned char>(c);
        if (code < 0x20 || code == 0x7f) {
            out << "\\x" << hex[code / 16] << hex[code % 16];
        } else {
            out << (c == '"' || c == '\\' ? "\\" : "") << c;
        }
    }
    return out << '"';
}

std::ostream& operator<<(std::ostream& out, const count& number) {
    return number.negative ? out << static_cast<std::ptrdiff_t>(number.value) : out << number.value;
}

std::ostream& operator<<(std::ostream& out, call_site site) {
    if (!is_users(site)) return out << "ferry";
    const std::string_view path = site.file;
    return out << text(path.substr(path.rfind('/') + 1), ':', site.line);
}

std::ostream& operator<<(std::ostream& out, made_at place) {
    return is_users(place.site) ? out << "made at " << place.site
                                : out << "made through the standard library";
}

std::string_view name_of(space where) noexcept {
    constexpr std::array names{"host", "pinned", "device", "managed"};
    return names[static_cast<std::size_t>(where)];
}

std::string_view name_of(copy_kind kind) noexcept {
    static constexpr std::array<std::string_view, 5> names{
        "host_to_host", "host_to_device", "device_to_host", "device_to_device", "automatic"};
    return names[static_cast<std::size_t>(kind)];
}

std::string name_span(std::string_view label, std::string_view role, space where) {
    return text(label.empty() ? std::string(role) : text(quoted{label}), " (", name_of(where), ')');
}

} // namespace ferry::inline FERRY_ABI::detail
