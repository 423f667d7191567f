#include <charconv>
#include <cstdio>
#include <optional>
#include <string_view>

#include "harness.hpp"

namespace {

struct row {
    std::string_view name;
    void (*run)(results&);
};

// clang-format off
const std::vector<row> rows{
    {"upload", upload}, {"download", download}, {"to_host", to_host}, {"host_copy", host_copy},
    {"pinned", pinned}, {"device", device}, {"small", small}, {"fill", fill},
    {"alloc", alloc}, {"alloc_trace", alloc_trace}, {"alloc_threads", alloc_threads},
    {"alloc_pinned", alloc_pinned}, {"pin_cold", pin_cold}, {"grow", grow},
    {"face", face}, {"column", column}, {"wide_rows", wide_rows}, {"transpose", transpose},
    {"batch", batch}, {"compile", compile}};
// clang-format on

struct options {
    bool json = false;
    std::vector<row> chosen;
    std::optional<unsigned> seed;
};

[[noreturn]] void usage(const std::string& problem) {
    std::string names;
    for (const row& r : rows) names += " " + std::string(r.name);
    throw std::invalid_argument(problem + "usage: ferry-bench [--json] [--row NAME]... [--seed N]\nrows:" + names);
}

options parse(std::span<char*> words) {
    options result;
    for (std::size_t i = 0; i < words.size(); ++i) {
        const std::string word = words[i];
        if (word == "--json") {
            result.json = true;
            continue;
        }
        if (word != "--row" && word != "--seed") usage(word == "--help" ? "" : "unknown option " + word + "\n");
        if (++i == words.size()) usage(word + " needs a value\n");
        const std::string value = words[i];
        if (word == "--row") {
            const auto found = std::ranges::find(rows, value, &row::name);
            if (found == rows.end()) usage("there is no row " + value + "\n");
            result.chosen.push_back(*found);
        } else {
            const char* const end = value.data() + value.size();
            const auto parsed = std::from_chars(value.data(), end, result.seed.emplace());
            if (parsed.ec != std::errc() || parsed.ptr != end) usage("a seed is a whole number, not " + value + "\n");
        }
    }
    if (result.chosen.empty() && !result.seed) result.chosen = rows;
    return result;
}

void run(const row& r, results& out, const std::function<void()>& work) {
    try {
        const bool on_gpu = ferry::gpu_available() && ferry::backend_name() == "cuda";
        if (r.run != compile && !on_gpu) throw skipped("it needs a GPU, on the cuda back end");
        out.begin_row(std::string(r.name));
        work();
        ferry::trim();
    } catch (const skipped& why) {
        (void)std::fprintf(stderr, "%s: skipped: %s\n", std::string(r.name).c_str(), why.what());
    }
}

} // namespace

int main(int argc, char** argv) try {
    const options asked = parse(std::span(argv, argc).subspan(1));
    results out(asked.json);
    for (const row& r : asked.chosen) run(r, out, [&] { r.run(out); });
    if (asked.seed) run({"random", nullptr}, out, [&] { random_jobs(out, *asked.seed); });
    out.finish();
} catch (const std::exception& e) {
    (void)std::fprintf(stderr, "%s\n", e.what());
    return 1;
}
