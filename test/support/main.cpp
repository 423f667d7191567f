#define DOCTEST_CONFIG_IMPLEMENT
#include "support/harness.hpp"

#include "base/os.hpp"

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

std::string shell_word(const std::string& word) {
    return "'" + std::regex_replace(word, std::regex("'"), "'\\''") + "'";
}

} // namespace

bool on_cpu() { return backend() == "cpu"; }
bool on_cuda() { return backend() == "cuda"; }

bool has_managed() { return true; }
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
    command += " " + under + " " + shell_word(std::filesystem::read_symlink("/proc/self/exe")) +
               " --minimal " +
               shell_word("--test-case=" + std::regex_replace(name, std::regex(","), "\\,")) +
               " 2>&1";

    FILE* const pipe = popen(command.c_str(), "r"); // NOLINT(bugprone-command-processor)
    REQUIRE(pipe != nullptr);
    std::string output;
    for (int c = 0; (c = std::fgetc(pipe)) != EOF;) output += static_cast<char>(c);
    const int status = pclose(pipe);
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
    if (!on_cpu() && !is_child() && !ferry::gpu_available()) {
        std::puts("skipped: there is no GPU");
        return skipped_status;
    }
    const int status = doctest::Context(argc, argv).run();
    return is_child() && !child_found_its_test ? 2 : status;
}
// NOLINTEND(concurrency-mt-unsafe)
