#include "runtime/settings.hpp"

#include "runtime/call.hpp"
#include "runtime/machine.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>

namespace ferry::detail {
namespace {

constexpr int max_cpu_devices = 64;

/// In lower case, without the spaces and quotes around it.
std::string tidy(std::string_view value) {
    constexpr std::string_view padding = " \t\r\n\"'";
    value.remove_prefix(std::min(value.find_first_not_of(padding), value.size()));
    value.remove_suffix(value.size() - (value.find_last_not_of(padding) + 1));
    std::string result(value);
    for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return result;
}

[[noreturn]] void refuse(std::string_view name, std::string_view value, std::string_view good) {
    fail(errc::misuse, name, " is ", quoted{value}, ". Use ", good, '.');
}

bool parse_switch(std::string_view name, std::string_view value) {
    constexpr std::array<std::string_view, 4> on{"1", "on", "true", "yes"};
    constexpr std::array<std::string_view, 4> off{"0", "off", "false", "no"};
    if (std::ranges::count(on, tidy(value)) != 0) return true;
    if (std::ranges::count(off, tidy(value)) != 0) return false;
    refuse(name, value, "1, on, true or yes; or 0, off, false or no");
}

int parse_devices(std::string_view name, std::string_view value) {
    const std::string digits = tidy(value);
    const char* const end = digits.data() + digits.size();
    int n = 0;
    if (std::from_chars(digits.data(), end, n).ptr != end || n < 1 || n > max_cpu_devices) {
        refuse(name, value, text("a whole number from 1 to ", max_cpu_devices));
    }
    return n;
}

std::size_t parse_size(std::string_view name, std::string_view value) {
    const std::string words = tidy(value);
    double amount = 0;
    const std::string unit = tidy(std::from_chars(words.data(), &words[words.size()], amount).ptr);
    double scale = unit.empty() || unit == "b" ? 1 : 0;
    for (double power = 1; const std::string prefix : {"k", "m", "g", "t"}) {
        power *= 1024;
        if (unit == prefix || unit == prefix + "b" || unit == prefix + "ib") scale = power;
    }
    const double bytes = amount * scale;
    const bool in_range = bytes >= 1 && bytes < 0x1p62; // false for NaN too
    if (!in_range) refuse(name, value, "a number of bytes, or a size such as 512M or 1.5 GiB");
    return static_cast<std::size_t>(bytes);
}

template <class T, class Parse> T variable(const char* name, Parse parse, T otherwise) {
    const char* const value = std::getenv(name); // NOLINT(concurrency-mt-unsafe)
    return value == nullptr || tidy(value).empty() ? otherwise : parse(name, value);
}

} // namespace

std::string_view parse_backend(std::string_view origin, std::string_view value) {
    if (tidy(value) == "cpu") return "cpu";
    if (gpu_backend_name.empty()) refuse(origin, value, "cpu: this build has no other back end");
    if (tidy(value) == gpu_backend_name) return gpu_backend_name;
    refuse(origin, value, text(gpu_backend_name, " or cpu: this build has no other back end"));
}

settings read_settings() {
    const std::string_view usual = gpu_backend_name.empty() ? "cpu" : gpu_backend_name;
    return {.backend = variable("FERRY_BACKEND", parse_backend, usual),
            .cpu = {.devices = variable("FERRY_CPU_DEVICES", parse_devices, 1),
                    .memory = variable("FERRY_CPU_MEMORY", parse_size, physical_memory())},
            .check = variable("FERRY_CHECK", parse_switch, false),
            .sync = variable("FERRY_SYNC", parse_switch, false),
            .profile = variable("FERRY_PROFILE", parse_switch, false)};
}

} // namespace ferry::detail
