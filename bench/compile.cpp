// Times the build's own commands for the files in compiled/.

#include <cstdlib>
#include <filesystem>

#include "harness.hpp"

namespace {

void shell(const std::string& command) {
    // NOLINTNEXTLINE(bugprone-command-processor, concurrency-mt-unsafe)
    expect(std::system(("cd '" FERRY_BUILD_DIR "' && " + command).c_str()) == 0, command);
}

/// Builds the file's target once, then times the compiler's command alone.
double seconds_to_compile(const std::string& file) {
    const std::string target = "compiled_" + file.substr(0, file.find('.'));
    shell("'" FERRY_NINJA "' " + target +
          " >/dev/null && '" FERRY_NINJA "' -t commands -s bench/CMakeFiles/" + target +
          ".dir/compiled/" + file + ".o >" + target + ".sh");
    return median_seconds([&] { shell("sh " + target + ".sh"); }, 3);
}

} // namespace

void compile(results& out) {
    if (!std::filesystem::exists(FERRY_BUILD_DIR "/build.ninja"))
        throw skipped("it needs the build tree");
    out.time("importing, beside the CUDA runtime's header",
             {seconds_to_compile("importing.cpp"), seconds_to_compile("runtime.cpp")});
    out.time("including under nvcc, beside Thrust",
             {seconds_to_compile("including.cu"), seconds_to_compile("thrust.cu")});
}
