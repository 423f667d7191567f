#define DOCTEST_CONFIG_IMPLEMENT
#include "support/harness.hpp"

#include "runtime/platform.hpp"

#include <ferry/system.hpp>

#include <sched.h>
#include <sys/wait.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <regex>

// NOLINTBEGIN(concurrency-mt-unsafe)
namespace {

constexpr int skipped_status = 77; // ctest is told so
constexpr const char* child_flag = "FERRY_TEST_CHILD";

bool is_child() { return std::getenv(child_flag) != nullptr; }
bool child_found_its_test = false;
constinit thread_local std::optional<std::size_t> allocations_left;

std::string backend() {
    setenv("FERRY_CPU_DEVICES", "2", 0);
    const char* const chosen = std::getenv("FERRY_BACKEND");
    return chosen != nullptr ? chosen : FERRY_BUILT_BACKEND;
}

/// On WSL2, and through openmp or hip on a real GPU, tests cannot know beforehand all that is
/// missing.
bool may_lack_features() { return std::getenv("FERRY_TEST_MAY_LACK") != nullptr; }

using namespace doctest;
using namespace doctest::detail;

/// Reports a test as skipped if it ended with ferry's error for a missing feature.
class skipping_reporter final : public ConsoleReporter {
public:
    using ConsoleReporter::ConsoleReporter;

    static inline unsigned skipped = 0;
    static inline unsigned failed = 0;

private:
    void test_case_exception(const TestCaseException& e) override {
        // doctest tells what a subcase threw in a second call.
        if (std::strstr(e.error_string.c_str(), "thrown in subcase") != nullptr) return;
        lacked_ = !e.is_crash && names_missing_feature(e.error_string.c_str());
        if (!lacked_) return ConsoleReporter::test_case_exception(e);
        std::printf("skipped: %s: %s\n", tc->m_name,
                    std::strstr(e.error_string.c_str(), "does not support"));
    }

    void test_case_end(const CurrentTestCaseStats& stats) override {
        if (std::exchange(lacked_, false) && stats.numAssertsFailedCurrentTest == 0)
            return void(++skipped);
        failed += stats.testCaseSuccess ? 0 : 1;
        ConsoleReporter::test_case_end(stats);
    }

    void test_run_end(const TestRunStats& stats) override {
        if (is_child()) return;
        std::printf("%u passed, %u failed, %u skipped for a missing feature\n",
                    stats.numTestCasesPassingFilters - failed - skipped, failed, skipped);
    }

    bool lacked_ = false;
};

DOCTEST_REGISTER_REPORTER("skipping", 0, skipping_reporter);

/// With no GPU, OpenMP would quietly run the tests on the host.
bool lacks_offload_device() {
    return std::getenv("FERRY_TEST_OFFLOADS") != nullptr && ferry::detail::driver().no_bus;
}

std::string shell_word(const std::string& word) {
    return "'" + std::regex_replace(word, std::regex("'"), "'\\''") + "'";
}

} // namespace

bool on_cpu() { return backend() == "cpu"; }
bool on_cuda() { return backend() == "cuda"; }
bool on_hip() { return backend() == "hip"; }

bool has_managed() { return !may_lack_features() || on_hip(); }
bool names_missing_feature(std::string_view message) {
    return may_lack_features() && message.find("does not support") != std::string_view::npos;
}

bool has_graphs() { return backend() != "sycl"; }

bool has_two_devices() {
    return on_cpu() || (!is_child() && ferry::gpu_available() && ferry::device_count() > 1);
}

bool under_sanitizer() { return FERRY_SANITIZED; }

bool has_program(const std::string& name) {
    // NOLINTNEXTLINE(bugprone-command-processor)
    return is_child() || std::system(("command -v " + name + " >/dev/null").c_str()) == 0;
}

std::size_t setting(const char* name, std::size_t otherwise) {
    const char* const value = std::getenv(name);
    return value != nullptr ? std::stoull(value) : otherwise;
}

std::optional<rerun_result> rerun(const std::vector<std::string>& environment,
                                  const std::string& under) {
    if (is_child()) {
        child_found_its_test = true;
        return std::nullopt;
    }
    const std::string name = doctest::getContextOptions()->currentTest->m_name;
    std::string command = std::string("timeout 300 env ") + child_flag + "=1";
    for (const std::string& variable : environment) command += " " + shell_word(variable);
    command += " " + under + " " FERRY_EMULATOR " " +
               shell_word(std::filesystem::read_symlink("/proc/self/exe")) + " --minimal " +
               shell_word("--test-case=" + std::regex_replace(name, std::regex(","), "\\,")) +
               " 2>&1";

    FILE* const pipe = popen(command.c_str(), "r"); // NOLINT(bugprone-command-processor)
    REQUIRE(pipe != nullptr);
    std::string output;
    for (int c = 0; (c = std::fgetc(pipe)) != EOF;) output += static_cast<char>(c);
    const int status = pclose(pipe);
    if (WEXITSTATUS(status) == skipped_status && names_missing_feature(output))
        throw std::runtime_error(output.substr(0, output.find('\n')));
    return rerun_result{WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), output};
}

bool in_own_process(const std::vector<std::string>& environment) {
    const auto child = rerun(environment);
    if (!child) return true;
    CHECK(child->status == 0);
    CHECK(child->output == "");
    return false;
}

std::size_t process_status(const std::string& key) {
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);) {
        if (line.starts_with(key + ":")) return std::stoull(line.substr(key.size() + 1));
    }
    FAIL("no such line: ", key);
    return 0;
}

std::size_t usable_threads() { return ferry::detail::usable_cores(); }

std::size_t copy_threads() {
    std::this_thread::sleep_for(50ms); // each names itself
    std::size_t found = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string name;
        std::ifstream(task.path() / "comm") >> name;
        found += name == "ferry-copy" ? 1 : 0;
    }
    return found;
}

void fail_allocation(std::optional<std::size_t> nth) { allocations_left = nth; }

#if !FERRY_SANITIZED // whose runtime has its own
[[gnu::noinline]] void* operator new(std::size_t bytes) {
    const bool fails = allocations_left && (*allocations_left)-- == 0;
    if (fails) allocations_left.reset();
    void* const memory = fails ? nullptr : std::malloc(bytes);
    return memory != nullptr ? memory : throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
    std::free(memory);
}
#endif

void bind_to_one_core() {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
}

int main(int argc, char** argv) {
    if (!on_cpu() && !is_child() && (!ferry::gpu_available() || lacks_offload_device())) {
        std::puts("skipped: there is no GPU");
        return skipped_status;
    }
    (void)std::setvbuf(stdout, nullptr, _IOLBF, 0); // a test that hangs leaves what it has said
    doctest::Context context(argc, argv);
    if (may_lack_features()) context.addFilter("reporters", "skipping");
    int status = context.run();
    if (may_lack_features() && skipping_reporter::failed == 0)
        status = is_child() && skipping_reporter::skipped != 0 ? skipped_status : 0;
    return is_child() && !child_found_its_test ? 2 : status;
}
// NOLINTEND(concurrency-mt-unsafe)
