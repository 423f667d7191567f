#include <charconv>
#include <cstdio>
#include <string_view>

#include "harness.hpp"

namespace {

struct row {
    std::string_view name;
    void (*run)(results&);
};

// clang-format off
const std::vector<row> rows{
    {"cold", cold}, {"cpu", cpu}, {"busy_host", busy_host}, {"busy_gpu", busy_gpu},
    {"upload", upload}, {"download", download}, {"to_host", to_host}, {"host_copy", host_copy},
    {"pinned", pinned}, {"device", device}, {"small", small}, {"fill", fill},
    {"alloc", alloc}, {"alloc_small", alloc_small}, {"alloc_tensors", alloc_tensors},
    {"alloc_large", alloc_large}, {"alloc_replay", alloc_replay}, {"alloc_threads", alloc_threads},
    {"alloc_handoff", alloc_handoff}, {"footprint", footprint},
    {"alloc_pinned", alloc_pinned}, {"pin_cold", pin_cold}, {"grow", grow},
    {"face", face}, {"column", column}, {"wide_rows", wide_rows}, {"transpose", transpose},
    {"batch", batch},
    {"file", file}, {"transform", transform}, {"gather", gather}, {"jagged", jagged}, {"thrust", thrust_calls}, {"launch", launch}, {"index", indexing}, {"kernel", kernel},
    {"job_md", job_md}, {"job_halo", job_halo},
    {"job_streaming", job_streaming}, {"compile", compile}};
// clang-format on

struct options {
    bool json = false;
    std::vector<row> chosen;
    bool random = false;
    random_options drawn;
};

[[noreturn]] void usage(const std::string& problem) {
    std::string names;
    for (const row& r : rows) names += " " + std::string(r.name);
    throw std::invalid_argument(problem +
                                "usage: ferry-bench [--json] [--pytorch DIR] [--row NAME]... "
                                "[--seed N [--threads N] [--busy]]\n"
                                "A seed draws the traces of the rows that are named, or with none "
                                "a hundred random jobs.\nrows:" +
                                names);
}

unsigned number(const std::string& value, unsigned least, unsigned most) {
    const char* const end = value.data() + value.size();
    unsigned n = 0;
    const auto parsed = std::from_chars(value.data(), end, n);
    if (parsed.ec != std::errc() || parsed.ptr != end || n < least || n > most) {
        usage(value + " is no whole number from " + std::to_string(least) + " to " +
              std::to_string(most) + "\n");
    }
    return n;
}

row named(const std::string& name) {
    const auto found = std::ranges::find(rows, name, &row::name);
    if (found == rows.end()) usage("there is no row " + name + "\n");
    return *found;
}

options parse(std::span<char*> words) {
    options result;
    for (std::size_t i = 0; i < words.size(); ++i) {
        const std::string word = words[i];
        const auto value = [&]() -> std::string {
            if (++i == words.size()) usage(word + " needs a value\n");
            return words[i];
        };
        if (word == "--json") {
            result.json = true;
        } else if (word == "--row") {
            result.chosen.push_back(named(value()));
        } else if (word == "--seed") {
            traces.seed = result.drawn.seed = number(value(), 0, ~0U);
            result.random = true;
        } else if (word == "--pytorch") {
            traces.pytorch = value();
        } else if (word == "--threads") {
            result.drawn.threads = number(value(), 1, 64);
        } else if (word == "--busy") {
            result.drawn.busy = true;
        } else {
            usage(word == "--help" ? "" : "unknown option " + word + "\n");
        }
    }
    result.random = result.random && result.chosen.empty();
    if (!result.random && (result.drawn.busy || result.drawn.threads != 1))
        usage("--threads and --busy need --seed, and no --row\n");
    if (result.chosen.empty() && !result.random) result.chosen = rows;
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
    if (asked.random) run({"random", nullptr}, out, [&] { random_jobs(out, asked.drawn); });
    out.finish();
} catch (const std::exception& e) {
    (void)std::fprintf(stderr, "%s\n", e.what());
    return 1;
}
