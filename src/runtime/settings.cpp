#include "runtime/settings.hpp"

#include "backend/backend.hpp"
#include "base/call.hpp"
#include "base/os.hpp"
#include "base/thresholds.hpp"
#include "runtime/context.hpp"

#include <cctype>
#include <charconv>
#include <cstdlib>

namespace ferry::inline FERRY_ABI::detail {
namespace {

/// Without the spaces and quotes around it.
std::string_view trimmed(std::string_view value) {
    constexpr std::string_view padding = " \t\r\n\"'";
    value.remove_prefix(std::min(value.find_first_not_of(padding), value.size()));
    value.remove_suffix(value.size() - (value.find_last_not_of(padding) + 1));
    return value;
}

/// And in lower case.
std::string tidy(std::string_view value) {
    std::string result(trimmed(value));
    for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return result;
}

template <class Value>
[[noreturn]] void refuse(std::string_view name, Value value, std::string_view good) {
    fail(errc::misuse, name, " is ", value, ". Use ", good, '.');
}

std::string one_to(int max) { return text("a whole number from 1 to ", max); }

bool parse_switch(std::string_view name, std::string_view value) {
    constexpr std::array<std::string_view, 4> on{"1", "on", "true", "yes"};
    constexpr std::array<std::string_view, 4> off{"0", "off", "false", "no"};
    if (std::ranges::count(on, tidy(value)) != 0) return true;
    if (std::ranges::count(off, tidy(value)) != 0) return false;
    refuse(name, quoted{value}, "1, on, true or yes; or 0, off, false or no");
}

std::string parse_path(std::string_view name, std::string_view value) {
    bool is_on = false;
    if (!succeeds([&] { is_on = parse_switch(name, value); })) return std::string(trimmed(value));
    if (is_on) refuse(name, quoted{value}, "the path of a file, such as run.json");
    return {};
}

template <int Max> int parse_count(std::string_view name, std::string_view value) {
    const std::string digits = tidy(value);
    const char* const end = digits.data() + digits.size();
    int n = 0;
    if (std::from_chars(digits.data(), end, n).ptr != end || n < 1 || n > Max)
        refuse(name, quoted{value}, one_to(Max));
    return n;
}

template <int Min> std::size_t parse_size(std::string_view name, std::string_view value) {
    const std::string words = tidy(value);
    double amount = -1;
    const std::string unit = tidy(std::from_chars(words.data(), &words[words.size()], amount).ptr);
    double scale = unit.empty() || unit == "b" ? 1 : 0;
    for (double power = 1; const std::string prefix : {"k", "m", "g", "t"}) {
        power *= 1024;
        if (unit == prefix || unit == prefix + "b" || unit == prefix + "ib") scale = power;
    }
    const double bytes = amount * scale;
    constexpr auto max = static_cast<double>(max_size_bytes);
    const bool in_range = scale != 0 && bytes >= Min && bytes <= max; // false for NaN too
    if (!in_range) {
        refuse(name, quoted{value},
               text("a number of bytes", Min == 0 ? "" : " above 0",
                    ", or a size such as 512M or 1.5 GiB"));
    }
    return static_cast<std::size_t>(bytes);
}

template <class T, class Parse> T variable(const char* name, Parse parse, const T& otherwise) {
    const char* const value = std::getenv(name); // NOLINT(concurrency-mt-unsafe)
    return value == nullptr || tidy(value).empty() ? otherwise : parse(name, value);
}

void check_limit(std::string_view name, std::optional<std::size_t> bytes, std::size_t min) {
    if (!bytes || *bytes == options::automatic || (*bytes >= min && *bytes <= max_size_bytes))
        return;
    refuse(name, static_cast<std::ptrdiff_t>(*bytes),
           text("a number of bytes from ", min, " to 2^60, or options::automatic"));
}

} // namespace

std::string_view parse_backend(std::string_view origin, std::string_view value) {
    if (tidy(value) == "cpu") return "cpu";
    if (!gpu_backend_name.empty() && tidy(value) == gpu_backend_name) return gpu_backend_name;
    refuse(origin, quoted{value},
           text(gpu_backend_name, gpu_backend_name.empty() ? "" : " or ",
                "cpu: this build has no other back end"));
}

void settings::read_environment() {
    using threshold::max_copy_threads;
    const std::string_view usual = gpu_backend_name.empty() ? "cpu" : gpu_backend_name;
    backend = variable("FERRY_BACKEND", parse_backend, usual);
    cpu_devices = variable("FERRY_CPU_DEVICES", parse_count<max_devices>, 1);
    cpu_memory = variable("FERRY_CPU_MEMORY", parse_size<1>, physical_memory());
    check = variable("FERRY_CHECK", parse_switch, false);
    sync = variable("FERRY_SYNC", parse_switch, false);
    profile = variable("FERRY_PROFILE", parse_switch, false);
    trace = variable("FERRY_TRACE", parse_path, std::string());
    copy_threads = variable("FERRY_COPY_THREADS", parse_count<max_copy_threads>, max_copy_threads);
    copy_kernels = variable("FERRY_COPY_KERNELS", parse_switch, true);
    idle_limit = variable("FERRY_IDLE_LIMIT", parse_size<0>, options::automatic);
    memory_limit = variable("FERRY_MEMORY_LIMIT", parse_size<1>, options::automatic);
}

void settings::apply(const options& wanted) {
    const int threads = wanted.copy_threads.value_or(1);
    if (threads < 1 || threads > threshold::max_copy_threads)
        refuse("copy_threads", threads, one_to(threshold::max_copy_threads));
    check_limit("idle_limit", wanted.idle_limit, 0);
    check_limit("memory_limit", wanted.memory_limit, 1);
    if (wanted.copy_threads) copy_threads = threads;
    if (wanted.copy_kernels) copy_kernels = *wanted.copy_kernels;
    if (wanted.idle_limit) idle_limit = *wanted.idle_limit;
    if (wanted.memory_limit) memory_limit = *wanted.memory_limit;
}

} // namespace ferry::inline FERRY_ABI::detail
